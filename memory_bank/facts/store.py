"""Adding, changing and removing instructions and facts in their files, and the backup that outlives a clone."""

import json
import os
import re
import zlib
from contextlib import AbstractContextManager, suppress
from functools import lru_cache
from typing import NamedTuple

from memory_bank import errors, files, git, places, text
from memory_bank.bank import instruction_files, layouts, model
from memory_bank.bank.instruction_files import Instruction, Item, Scope
from memory_bank.bank.model import Bank
from memory_bank.chats import records
from memory_bank.errors import MemoryBankError

# An edit touches only the rows that change. A backup knows its project by what no commit can set: its `origin` in git's
# own configuration, and its first commit.

FORGOTTEN_FOLDER = "forgotten-instructions"  # in the private folder: an empty file for each id
_LOCK_SECONDS = 3
_HEADING = "# Standing instructions\n\n"
_ROW = r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+"


_FILLER = frozenset(
    ("a", "an", "the", "always", "please", "just", "should", "must", "you", "we", "do", "of", "ever", "всегда")
)
_NEGATIONS = frozenset(("never", "don't", "dont", "no", "not", "instead", "никогда", "не"))
_CONDITIONS = ("for", "in", "on", "when", "if", "before", "after")
_PHRASES = r"(?i)\b(?:make sure (?:to|that)|be sure to|remember to|from now on)\b"
# Marks inside a word stay, since they tell `-f` from `--force` and C from C++.
_EDGES = "\"'`“”‘«»()*!?;:—–。"
_SHARED_TO_BE_RELATED = 0.5


class Backup(NamedTuple):
    """A copy of a clone's instructions and facts, kept in the state folder."""

    project: str  # its origin, and which of the repository's banks it is
    roots: list[str]
    private: str  # the private folder that it was made of
    key: str  # tells that folder from a later one at the same path
    instructions: str
    forgotten_ids: list[str]
    forgotten_chats: list[str]


class Store:
    """Finds and changes the instructions of a project and of the user, or with no bank those of the user alone."""

    def __init__(self, bank: Bank | None) -> None:
        self.bank = bank

    def every(self) -> list[Instruction]:
        """Return all instructions and facts, superseded ones too."""
        return [instruction for _, instruction in instruction_files.stored(self.bank, [])]

    def in_force(self) -> list[Instruction]:
        return instruction_files.in_force(self.bank, [])

    def find(self, identifier: str) -> Instruction | None:
        wanted = instruction_files.canonical_id(identifier)
        return next((instruction for instruction in self.every() if instruction.id == wanted), None)

    def require(self, identifier: str) -> Instruction:
        """Return the instruction with this id, or raise if there is none or it is no longer in force."""
        instruction = self.find(identifier)
        if instruction is None:
            problems: list[str] = []
            instruction_files.stored(self.bank, problems)
            hint = problems[0] if problems else "see `mb list instructions` and `mb list facts`"
            raise MemoryBankError(f"no instruction or fact has the id {identifier[:200]!r}; {hint}")
        successor = self.successor(instruction)
        if any(each.only_retires and each.id in (instruction.id, successor) for each in self.every()):
            raise MemoryBankError(f"{instruction.id} has been retired; to bring it back, use `mb remember`")
        if successor:
            raise MemoryBankError(f"{instruction.id} has been superseded by {successor}; give that id")
        return instruction

    def successor(self, instruction: Instruction) -> str:
        """Return the id of the instruction that replaced this one, or ""."""
        return instruction_files.superseded(self.every()).get(instruction.id, "")

    def path_of(self, instruction: Instruction) -> str:
        for path, each in instruction_files.stored(self.bank, []):
            if each.id == instruction.id:
                return path
        raise MemoryBankError(f"{instruction.id} has just been removed; try again")

    def cite(self, path: str) -> str:
        return self.bank.cite(path) if self.bank else path

    def is_agreement(self, instruction: Instruction) -> bool:
        """Return True if the instruction is in skill-memory-bank's file, which we only read."""
        return os.path.basename(self.path_of(instruction)).lower() == instruction_files.AGREEMENTS

    def locked(self, scope: Scope) -> AbstractContextManager[None]:
        """Return the lock to hold around each change in this scope."""
        if scope == "user":
            return files.locked(os.path.join(places.state_dir(), "instructions.lock"))
        return self._project().locked()

    def add(self, instruction: Instruction, *more: Instruction) -> None:
        """Append an instruction to the file of its scope, and in the same write `more` that belong there."""
        path = self._path_for(instruction)
        content = found = files.read_exact(path, instruction_files.MAX_FILE_BYTES)
        newline = files.newline_of(content)
        if not content and instruction.scope != "team":
            content = _HEADING
        elif content and not content.endswith(("\n", "\r")):
            content += newline
        content += "".join(map(instruction_files.render, (instruction, *more))).replace("\n", newline)
        visible = {text.one_line(item.text) for item in _items(_rows(content))}
        if not visible.issuperset(each.text for each in (instruction, *more)):
            raise MemoryBankError(f"{path} ends inside a comment, a code block or a private tag; close it")
        if text.size(content) > instruction_files.MAX_FILE_BYTES:
            raise MemoryBankError(f"{path} is full; delete the instructions that you no longer need")
        self._write(path, instruction.scope, content, was=found)

    def update(self, old: Instruction, new: Instruction) -> None:
        """Change an instruction's details in its file. Its wording stays."""
        if old == new:
            return
        self._prepare(old.scope)
        path = self.path_of(old)
        found = files.read_exact(path)
        rows = _rows(found)
        for item in _items_of(old, _items(rows)):
            _set_details(rows, item, new)
        self._write(path, old.scope, "".join(rows), was=found)

    def remove(self, instruction: Instruction, *more: Instruction) -> None:
        """Delete instructions from their one file. Private ones are marked as forgotten, so no import restores them."""
        path = self.path_of(instruction)
        if self.is_agreement(instruction):
            raise MemoryBankError(f"{instruction.id} is part of {self.cite(path)}; take it out of Active in that file")
        found = files.read_exact(path)
        rows = _rows(found)
        items = _items(rows)
        for each in (instruction, *more):
            for item in _items_of(each, items):
                for number in (*item.text_rows, *item.detail_rows):
                    rows[number] = "\ufeff" if rows[number].startswith("\ufeff") else ""
            if each.scope == "here":  # before the write, so that no import brings it back after an interrupted call
                self.mark_forgotten(each.id)
                self.mark_forgotten(_wording_id(each.text))
        content = "".join(rows)
        if instruction.scope == "team" and not content.strip("\ufeff \t\r\n"):
            files.remove(path)
        else:
            self._write(path, instruction.scope, content, was=found)

    def forgotten_ids(self) -> set[str]:
        return set(files.names_in(self._project().private_file(FORGOTTEN_FOLDER)))

    def is_forgotten(self, instruction: Instruction) -> bool:
        """Return True if one with this id or wording has been forgotten here."""
        return not self.forgotten_ids().isdisjoint((instruction.id, _wording_id(instruction.text)))

    def retire(self, old: Instruction, *, by: Instruction) -> None:
        """Take an instruction out of force: mark the user's as superseded, and delete the team's, which git keeps."""
        if old.scope == "here" or old.scope == by.scope == "user":
            with self.locked(old.scope):
                self.update(old, old._replace(superseded_by=by.id))
        elif old.scope == by.scope == "team" and not self.is_agreement(old):
            self.remove(old)

    def mark_forgotten(self, identifier: str) -> bool:
        """Mark an id as forgotten, and return False if it was marked already."""
        return files.create(os.path.join(self._project().private_dir(FORGOTTEN_FOLDER), identifier))

    def sync_backup(self) -> str:
        """Take over what deleted clones of this project left, and update this clone's backup.

        Returns a sentence if that failed; the next chat or command tries again.
        """
        bank = self._project()
        try:
            if _orphaned_backups(bank):
                with bank.locked(_LOCK_SECONDS):
                    for path, backup in _orphaned_backups(bank).items():
                        self._restore(backup)
                        _save_backup(bank, self.forgotten_ids())
                        files.remove(path)
            _save_backup(bank, self.forgotten_ids())
        except (MemoryBankError, OSError) as error:
            return f"The copy in {_backups_folder()} is out of date ({errors.explain(error)})."
        return ""

    def _restore(self, backup: Backup) -> None:
        """Add what the backup has and this clone has neither kept nor forgotten."""
        bank = self._project()
        known = {name for each in instruction_files.private(bank, []) for name in (each.id, each.text)}
        forgotten_chats = bank.forgotten_keys()
        rows = _rows(backup.instructions)
        for item in _items(rows):
            each = item.instruction("here")
            if each.id in known or each.text in known or each.chat in forgotten_chats or self.is_forgotten(each):
                for number in (*item.text_rows, *item.detail_rows):
                    rows[number] = ""
        if _items(rows):
            path = bank.private_file(instruction_files.FILE)
            found = files.read_exact(path)
            arriving = "".join(rows)
            content = f"{found}\n{arriving.removeprefix(_HEADING)}" if found else arriving
            self._write(path, "here", content, was=found)
        for identifier in backup.forgotten_ids:
            self.mark_forgotten(identifier)
        for key in backup.forgotten_chats:
            if not os.path.exists(records.path_of(bank, key)):  # else it lives on in this clone
                files.create(os.path.join(bank.private_dir(model.FORGOTTEN_FOLDER), key))

    def _project(self) -> Bank:
        if self.bank is None:
            raise MemoryBankError("this project has no bank; run `mb init`, or give --user for all your projects")
        return self.bank

    def _path_for(self, instruction: Instruction) -> str:
        self._prepare(instruction.scope)
        if instruction.scope == "user":
            return layouts.user_instructions()
        bank = self._project()
        if instruction.scope == "here":
            return bank.private_file(instruction_files.FILE)
        return bank.file(f"{instruction_files.TEAM_FOLDER}/{instruction.id}.md")

    def _prepare(self, scope: Scope) -> None:
        """Make sure that a scope can be written to."""
        if scope == "team":
            self._project().require_present()
        elif scope == "here" and not instruction_files.is_own_private_folder(self._project()):
            self._adopt_private_folder()

    def _adopt_private_folder(self) -> None:
        """Make the private folder this user's. Its evidence is then believed, so what came with it is dropped."""
        bank = self._project()
        path = bank.private_file(instruction_files.FILE)
        found = files.read_exact(path)
        if rows := _rows(found):
            for item in _items(rows):
                _set_details(rows, item, item.instruction("here").from_elsewhere()._replace(supersedes=()))
            self._write(path, "here", "".join(rows), was=found)
        key = os.urandom(16).hex()
        files.create(os.path.join(keys_folder(), key))
        files.write_atomic(bank.private_file(instruction_files.KEY_FILE), key, mode=files.PRIVATE_FILE)

    def _write(self, path: str, scope: Scope, content: str, *, was: str) -> None:
        if scope == "team":
            bank = self._project()
            bank.write(os.path.relpath(path, bank.path), content, was=was)
            return
        files.make_private_dir(os.path.dirname(path))
        files.write_atomic(path, content, mode=None if os.path.exists(path) else files.PRIVATE_FILE, was=was)
        if scope == "here":
            with suppress(MemoryBankError, OSError):  # a sandbox may not write there; `sync_backup` follows
                _save_backup(self._project(), self.forgotten_ids())


def keys_folder() -> str:
    """Return the folder that has the keys of this user's private folders, making it if needed."""
    folder = os.path.join(places.state_dir(), instruction_files.OWN_KEYS)
    files.make_private_dir(folder)
    return folder


def _save_backup(bank: Bank, forgotten_ids: set[str]) -> None:
    """Make the bank's backup match its private folder."""
    repository = _enclosing_clone(bank)
    if repository is None:
        return
    content = files.read_exact(bank.private_file(instruction_files.FILE), instruction_files.MAX_FILE_BYTES)
    project = _project_name(bank, repository)
    if project and (content or forgotten_ids):
        bank.private_dir()
        files.create(bank.private_file(instruction_files.KEY_FILE), os.urandom(16).hex())
    key = _folder_key(bank.private)
    if not key:
        return
    ending = f".{_checksum(key + bank.private)}.json"
    path = os.path.join(_backups_folder(), _checksum(project) + ending)
    if project:
        old = _load_backup(path)
        roots = old.roots if old and old.roots else repository.root_commits()
        new = Backup(project, roots, bank.private, key, content, sorted(forgotten_ids), sorted(bank.forgotten_keys()))
        if new != old:
            files.make_private_dir(_backups_folder())
            files.write_atomic(path, json.dumps(new._asdict()), mode=files.PRIVATE_FILE)
    for other in _backup_paths():
        if other.endswith(ending) and other != path:  # from before its origin changed
            files.remove(other)


def _orphaned_backups(bank: Bank) -> dict[str, Backup]:
    """Return, by path, the backups of this project's clones that no longer exist."""
    repository = _enclosing_clone(bank)
    project = _project_name(bank, repository) if repository else ""
    if not repository or not project:
        return {}
    found = {}
    for path in _backup_paths():
        backup = _load_backup(path) if os.path.basename(path).startswith(_checksum(project)) else None
        if backup and backup.project == project and _is_clone_gone(backup) and _shares_history(backup, repository):
            found[path] = backup
    return found


def _is_clone_gone(backup: Backup) -> bool:
    with suppress(MemoryBankError, OSError):  # a folder that cannot be read is still there
        return _folder_key(backup.private) != backup.key
    return False


def _shares_history(backup: Backup, repository: git.Repository) -> bool:
    """Return False if another repository has taken the address. Shallow clones are known by the address alone."""
    roots = repository.root_commits()
    return not roots or not backup.roots or not set(roots).isdisjoint(backup.roots)


def _enclosing_clone(bank: Bank) -> git.Repository | None:
    """Return the repository whose deletion would take the private folder with it."""
    if bank.repository and files.is_within(bank.private, bank.repository.common_dir) and not bank.awaits_init:
        return bank.repository
    return None


def _project_name(bank: Bank, repository: git.Repository) -> str:
    """Return a name that is the same over SSH and HTTPS and holds no login, or "" if there is no origin."""
    address = re.sub(r"^(?:\w+://)?(?:[^/]*@)?", "", repository.origin_url())
    address = address.replace(":", "/").rstrip("/").removesuffix(".git").rstrip("/")
    return f"{address} {files.relative(bank.private, repository.common_dir)}" if address else ""


def _folder_key(private: str) -> str:
    return files.read_text(os.path.join(private, instruction_files.KEY_FILE)).strip()


def _backups_folder() -> str:
    return os.path.join(places.state_dir(), instruction_files.COPIES)


def _backup_paths() -> list[str]:
    return [os.path.join(_backups_folder(), name) for name in sorted(files.names_in(_backups_folder()))]


def _load_backup(path: str) -> Backup | None:
    with suppress(ValueError, TypeError):
        return Backup(**json.loads(files.read_bytes(path) or b""))
    return None


def _checksum(name: str) -> str:
    return f"{zlib.crc32(os.fsencode(name)):08x}"


def _wording_id(rule: str) -> str:
    """Return an id that is the same for a rule and for all that say the same."""
    return instruction_files.id_for(fingerprint(rule))


def _rows(content: str) -> list[str]:
    """Split a text into rows, each with its line ending."""
    return re.findall(_ROW, content)


def _items(rows: list[str]) -> list[Item]:
    return instruction_files.items("\n".join(row.rstrip("\r\n") for row in rows).lstrip("\ufeff"))


def _items_of(instruction: Instruction, items: list[Item]) -> list[Item]:
    """Return an instruction's items, several if it was pasted twice. One whose id was taken is known by its wording."""
    worded = [item for item in items if text.one_line(item.text) == instruction.text]
    return [item for item in worded if item.instruction(instruction.scope).id == instruction.id] or worded[-1:]


def _set_details(rows: list[str], item: Item, new: Instruction) -> None:
    """Rewrite an item's changed details. Rows keep their places, so that other items' row numbers stay right."""
    newline = files.newline_of(rows[0])
    before = instruction_files.details(item.instruction(new.scope))
    if "Id" not in item.details:  # written out, it outlasts a change of wording
        before["Id"] = []
    changed = {name: values for name, values in instruction_files.details(new).items() if values != before[name]}
    if not rows[item.last_row].endswith(("\n", "\r")):
        rows[item.last_row] += newline
    for number, name in item.detail_rows.items():
        if name in changed:
            rows[number] = ""
    rows[item.last_row] += "".join(" " * item.indent + row + newline for row in instruction_files.detail_rows(changed))


def is_copy(first: str, second: str) -> bool:
    """Return True for the same words in the same order, but for fillers, plurals and a clause moved to the front."""
    lowered = second.lower()
    if not all(word in lowered for word in _plain_words(first)):  # spares comparing thousands word by word
        return False
    return any(reading in _readings(second) for reading in _readings(first))


def fingerprint(rule: str) -> str:
    """Return a text that is the same for a rule and its copies."""
    return " ".join(_readings(rule)[-1])


def is_related(first: str, second: str) -> bool:
    """Return True if two rules are about the same thing: another wording, or a change of mind."""
    ours = set(_words(first)) - {"not"}
    theirs = set(_words(second)) - {"not"}
    shared = ours & theirs
    return len(shared) > 1 and len(shared) >= _SHARED_TO_BE_RELATED * len(ours | theirs)


@lru_cache(maxsize=1)
def _plain_words(rule: str) -> list[str]:
    return [word for word in _words(rule) if word.isalpha() and word != "not"]


def _readings(rule: str) -> list[list[str]]:
    """Return a rule's words as they stand, and with an opening clause last: "For Python, use uv" has both."""
    opening, _, rest = rule.partition(", ")
    if _words(opening)[0] not in _CONDITIONS:
        return [_words(rule)]
    return [_words(rule), _words(f"{rest} {opening}")]


def _words(rule: str) -> list[str]:
    rule = re.sub(_PHRASES, " ", rule.replace("’", "'")).replace("rather than", "not")
    words = [_normalise_word(word) for word in rule.split()]
    return [word for word in words if word] or [rule.lower()]


def _normalise_word(word: str) -> str:
    """Return a word as it is compared: "" for filler, "not" for any negation, and else without case or plural."""
    word = word.lstrip(_EDGES).rstrip(f"{_EDGES}.,")
    if word.startswith("-"):  # letter case counts in a flag
        return word
    word = word.lower()
    if word in _FILLER:
        return ""
    if word in _NEGATIONS:
        return "not"
    if word.isalpha() and len(word) > 2 and word not in ("https", "ftps") and not word.endswith("ss"):
        return word.removesuffix("s")
    return word
