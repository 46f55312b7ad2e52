"""The `Bank` class, through which all of a bank's files are reached. It follows no link out of the bank."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from memory_bank import files, git, migrations, state_file
from memory_bank.bank import layouts, settings
from memory_bank.errors import MemoryBankError

PRIVATE_FOLDER = ".private"
FORGOTTEN_FOLDER = "forgotten"  # in the private folder: a file for each forgotten chat
# Marks in the private folder, where no clone can put them.
INITIALISED = "initialised"
SHARES_SESSIONS = "shares-sessions"
SHARES_LOG = "shares-log"
# A folder there, with copies of the files that must hold while git has the bank put away.
LAST_SEEN_FOLDER = "last-seen"
_KEPT_FILES = (settings.BANK_FILE, "policy.json")

ARRIVALS_FOLDER = "arrivals"


class Bank:
    """A project's memory: a folder of Markdown, and a private folder for what hooks write."""

    def __init__(
        self,
        *,
        path: str,
        project: str,
        private: str,
        storage: str,
        why: str,
        layout: layouts.Layout,
        repository: git.Repository | None,
        moved_from: str = "",
        is_absent: bool = False,
    ) -> None:
        self.path = path
        self.project = project  # what code paths are relative to: in a worktree, that worktree
        self.private = private
        self.storage = storage  # local or global
        self.why = why  # how it was found, in words for the user
        self.layout = layout
        self.repository = repository
        self.moved_from = moved_from  # the path that the registry still has for a project that has moved
        # The private folder is here but the bank's own is not, as after `git stash -u` or on an older branch.
        self.is_absent = is_absent
        self.workspace: tuple[str, ...] = ()  # in a hook, the folders that the chat has open

    @cached_property
    def branch(self) -> str:
        if self.repository is None:
            return ""
        return self.repository.branch()

    @cached_property
    def config(self) -> dict[str, str]:
        return settings.parse(files.read_text(self.file(settings.BANK_FILE)))

    def setting(self, key: str) -> str:
        """Return the value of a setting that is in force for this bank."""
        value, _source = settings.effective(key, self.config)
        return value

    @cached_property
    def _readable_config(self) -> dict[str, str]:
        """Return as much of `config` as can be made out, even if the file is not UTF-8."""
        with suppress(MemoryBankError, OSError):
            data = files.read_bytes(self.file(settings.BANK_FILE)) or b""
            return settings.parse(data.decode(errors="ignore").replace("\0", ""))
        return {}

    def require_valid_settings(self) -> None:
        """Refuse any bad setting, since it may have been meant to turn recording off."""
        for key in settings.CHOICES:
            self.setting(key)

    def is_off(self, key: str) -> bool:
        """Return True if a setting clearly says off. This is for reading, which a bad setting must not stop."""
        for config in (self._readable_config, {}):
            with suppress(MemoryBankError, OSError):
                return settings.effective(key, config)[0] == "off"
        return False

    def without_private_folder(self) -> "Bank":
        """Return this bank with a private folder that is empty and cannot be written."""
        import copy

        bank = copy.copy(self)
        bank.private = os.devnull
        vars(bank).pop("state", None)
        return bank

    @cached_property
    def state(self) -> state_file.StateFile:
        return state_file.StateFile(self.private_file(state_file.FILE), self.private_dir)

    def forgotten_keys(self) -> set[str]:
        return set(files.names_in(self.private_file(FORGOTTEN_FOLDER)))

    def has_mark(self, mark: str) -> bool:
        """Return True if the private folder has this marker file, such as `INITIALISED`."""
        return os.path.exists(self.private_file(mark))

    @property
    def is_adopted(self) -> bool:
        """Return True if the bank is in a folder that another tool made, such as `memory-bank/`."""
        return os.path.basename(self.path) in layouts.ADOPTED_NAMES

    @property
    def has_foreign_pages(self) -> bool:
        """Return True if the pages follow another tool's habits. `MB_PATH` can name such a bank in any folder."""
        return self.is_adopted or self.layout != layouts.NATIVE

    @property
    def awaits_init(self) -> bool:
        """Return True if this is another tool's bank, which is only read until someone runs `mb init` on it."""
        if os.environ.get("MB_PATH") and os.path.basename(self.path) == layouts.CLINE_DOCS:
            return False  # a bank named like this has never needed it
        return self.is_adopted and "format" not in self._readable_config

    @property
    def captures(self) -> bool:
        """Return True if chats are recorded."""
        return not self.awaits_init and self.setting("session_capture") != "off"

    @property
    def keeps_facts(self) -> bool:
        """Return True if the `For later chats` and `Left to do` lines of answers are asked for and kept."""
        return self.captures and self.setting("facts") != "off"

    def file(self, name: str) -> str:
        """Return the real path of a bank file, which need not exist. A top-level name matches in any letter case."""
        if self.is_absent and name in _KEPT_FILES:
            return self._kept_copy(name)
        if borrowed := self._borrowed(name):
            return borrowed
        path = os.path.join(self.path, name)
        if name[:1].isalnum() and os.path.exists(path) and self._is_direct(path):
            return path
        if not os.path.lexists(path):
            path = os.path.join(self.path, self._spelling_on_disk(name))
        real = os.path.realpath(path)
        if not files.is_within(real, self.path) or files.is_within(real, os.path.join(self.path, PRIVATE_FOLDER)):
            raise MemoryBankError(f"{name} leads out of the bank, so it is not used; replace the link with a file")
        return real

    def locate(self, name: str) -> str:
        """Return a listed file's path without checking for links. Use it to stat or name the file, not to open it."""
        return self._borrowed(name) or f"{self.path}/{name}"

    def _borrowed(self, name: str) -> str | None:
        """Return the path of a note that is in another copy of the bank. Git is not asked about our own notes."""
        if not name.startswith("notes/") or not self.other_copies or os.path.lexists(f"{self.path}/{name}"):
            return None
        return self.borrowed_notes.get(name)

    @cached_property
    def other_copies(self) -> list[str]:
        """Return the paths of this bank in the checkouts that a linked worktree borrows notes from."""
        repository = self.repository
        if not repository or repository.git_dir == repository.common_dir:
            return []
        if not files.is_within(self.path, repository.root):
            return []

        paths = [root + self.path.removeprefix(repository.root) for root in parent_checkouts(repository)]
        return [path for path in paths if os.path.realpath(path) == path]

    @cached_property
    def borrowed_notes(self) -> dict[str, str]:
        """Return the paths, by name, of other checkouts' uncommitted notes, which git cannot bring here."""
        found: dict[str, str] = {}
        for copy in self.other_copies:
            for name in _uncommitted_notes(copy, unless_in=self.path):
                found.setdefault(name, os.path.join(copy, name))
        return found

    def _spelling_on_disk(self, name: str) -> str:
        for found in files.names_in(self.path):
            if found.lower() == name.lower():
                return found
        return name

    def _is_direct(self, path: str) -> bool:
        """Return True if a path is inside the bank, with no link or `..` between the bank and it."""
        if os.path.normpath(path) != path or not files.is_within(path, self.path):
            return False
        while len(path) > len(self.path):
            if os.path.islink(path):
                return False
            path = path.rpartition(os.sep)[0]
        return True

    def read(self, name: str, problems: list[str] | None = None) -> str:
        """Return a file's text without its private blocks, keeping line numbers. Redact whatever you pass on.

        With `problems`, conflict markers are named there and left out of the text.
        """
        from memory_bank.text import redaction  # most hooks read no page

        whole = self._text(name)
        content = redaction.strip_private(whole, keep_lines=True)
        if problems is None:
            return content
        if self.is_absent and self._absence_notice not in problems:
            problems.append(self._absence_notice)
        problems += redaction.unclosed_tag_problems(name, whole, content)
        return _without_conflicts(name, content, problems)

    def _text(self, name: str) -> str:
        if name.lower() not in (self.layout.log, self.layout.log_archive):
            return files.read_text(self.file(name))
        from memory_bank.bank import log_format

        return log_format.read_text(self.file(name))

    @property
    def _absence(self) -> str:
        return f"{self.cite(self.path)}/ is not in this checkout (it is stashed, or this branch does not have it)"

    @property
    def _absence_notice(self) -> str:
        return f"{self._absence}, so its pages and notes are missing; the private memory of chats goes on"

    def require_present(self) -> None:
        """Raise if git has put the bank away, since files written now would block its return."""
        if self.is_absent:
            raise MemoryBankError(
                f"{self._absence}, so nothing is written; "
                "bring it back with `git stash pop` or `git restore`, or merge or switch to a branch that has it"
            )

    def _kept_copy(self, name: str) -> str:
        return self.private_file(LAST_SEEN_FOLDER, os.path.basename(self.path), name)

    @property
    def deletion_mark(self) -> str:
        """Return the path of a file that exists while the bank is known to be deleted from this checkout."""
        checkout = os.path.basename(self.repository.git_dir) if self.repository else ""
        return self.private_file(LAST_SEEN_FOLDER, f"deleted-from-{checkout}")

    def back_up_settings(self) -> None:
        """Copy the settings and the policy to the private folder, so that they apply while git has the bank away."""
        if self.is_absent or files.is_within(self.private, self.path) or not os.path.isdir(self.private):
            return
        # Recording reports a private folder that cannot be written, and reading reports a bad file.
        with suppress(OSError, MemoryBankError):
            files.remove(self.deletion_mark)
            for name in _KEPT_FILES:
                self._keep(name)

    def _keep(self, name: str) -> None:
        content = files.read_bytes(self.file(name))
        copy = self._kept_copy(name)
        if content == files.read_bytes(copy):
            return
        if content is None:
            files.remove(copy)
            return
        self.private_dir(LAST_SEEN_FOLDER, os.path.basename(self.path))
        files.write_atomic(copy, content, mode=files.PRIVATE_FILE)

    def private_file(self, *parts: str) -> str:
        """Return a path in the private folder. Raise if a link leads elsewhere."""
        path = os.path.join(self.private, *parts)
        # An in-bank private folder can arrive in a stranger's archive.
        if files.is_within(self.private, self.path) and not self._is_direct(path):
            raise MemoryBankError(f"{path} is behind a link, so it is not used; remove the link")
        return path

    def private_dir(self, *parts: str) -> str:
        """Return a folder in the private folder, and create it if it is missing."""
        self.require_known_format()
        path = self.private_file(*parts)
        if not os.path.isdir(path):
            if not os.path.isdir(self.private):
                files.make_private_dir(self.private)
                migrations.mark_new(self.private)
            files.create(self.private_file(".gitignore"), "*\n")
            files.make_private_dir(path)
        return path

    def migrate(self) -> None:
        """Bring the private folder up to date, unless it is a later release's or lies behind a link."""
        with suppress(MemoryBankError, OSError):
            self.require_known_format()
            migrations.run(self.private_file())

    def require_known_format(self) -> None:
        """Raise if the bank has a later format than this release can write."""
        found = self.config.get("format") or str(settings.FORMAT)
        if not found.isdecimal():
            raise MemoryBankError(f"{settings.BANK_FILE} gives the format as {found[:20]!r}; it should be a number")
        if int(found[:9]) > settings.FORMAT:
            raise MemoryBankError(
                f"this bank has format {found} and this release writes format {settings.FORMAT}, "
                "so nothing is written; upgrade Memory Bank"
            )

    @contextmanager
    def locked(self, timeout: float = 30) -> Iterator[None]:
        """Hold the bank's lock. Every change to the bank or its records needs it."""
        if self.awaits_init:
            raise MemoryBankError(f"{self.path} is only read so far; run `mb init` to let Memory Bank write to it")
        self.private_dir()
        with files.locked(self.private_file("lock"), timeout):
            yield

    def write(self, name: str, text: str, *, was: str | None = None) -> None:
        """Replace a bank file. The caller holds the lock and has redacted what it adds.

        An edit passes the text that it read as `was`, so that another program's change is not overwritten.
        """
        self.require_present()
        path = self.file(name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        files.write_atomic(path, text, was=was)
        self.back_up_settings()  # or this file, if git leaves it behind, would pass for a new bank

    def relative(self, path: str) -> str | None:
        """Return a code path relative to the project, as we store it, or None if it lies outside."""
        path = os.path.normpath(os.path.join(self.project, path))
        if not files.is_within(path, self.project):
            path = files.real_path(path)
        if not files.is_within(path, self.project):
            return None
        return os.path.relpath(files.as_stored(path, self.project), self.project).replace(os.sep, "/")

    def cite(self, path: str) -> str:
        """Return a path as we show it: relative to the project if it is inside, and otherwise as given."""
        return self.relative(path) or path


def bank_around_worktree(root: str) -> str:
    """Return the bank that holds this checkout if `mb run` made it inside one, and otherwise ""."""
    bank = root.rpartition(f"{os.sep}tmp{os.sep}worktrees{os.sep}")[0]
    return bank if bank.endswith(layouts.ADOPTED_NAMES) else ""


def clamp_timestamp(bank: Bank, path: str, stated: float) -> float:
    """Cap a timestamp from another machine's clock at the time when its file first arrived here.

    Each checkout writes the file anew, so the first arrival is remembered in the private folder.
    """
    moment = files.no_later_than_written(path, stated)
    name = f"{os.path.basename(path)[:150]}.{stated:.0f}"
    with suppress(MemoryBankError, OSError, ValueError):  # in a sandbox, the file's own time has to do
        if remembered := files.read_text(bank.private_file(ARRIVALS_FOLDER, name)):
            return float(remembered)
        if moment < stated and not bank.awaits_init:
            files.create(os.path.join(bank.private_dir(ARRIVALS_FOLDER), name), str(moment))
    return moment


def other_checkouts(repository: git.Repository) -> list[str]:
    """Return the roots of all the repository's checkouts but this one, the main one first."""
    return list(dict.fromkeys([*parent_checkouts(repository), *_linked_worktrees(repository)]))


def parent_checkouts(repository: git.Repository) -> list[str]:
    """Return where a linked worktree looks for a bank: the main checkout, or a bare repository's other worktrees."""
    if repository.git_dir == repository.common_dir:
        return []
    is_bare = not os.path.exists(os.path.join(repository.common_dir, "index"))
    found = [repository.main_root] if repository.main_root else []
    return found + _linked_worktrees(repository) if is_bare else found


def _without_conflicts(name: str, content: str, problems: list[str]) -> str:
    if "<<<<<<<" not in content and ">>>>>>>" not in content:  # spares a hook the import
        return content
    from memory_bank.text import markdown

    if line := markdown.conflict_line(content):
        problems.append(f"{name} has conflict markers on line {line}, so both sides are read; resolve the conflict")
    return markdown.without_conflict_markers(content)


def _uncommitted_notes(bank_path: str, *, unless_in: str) -> list[str]:
    """Return the uncommitted notes of another checkout's bank, unless the bank at `unless_in` has them too."""
    folder = os.path.join(bank_path, "notes")
    own = set(files.names_in(os.path.join(unless_in, "notes")))
    lacking = [name for name in files.names_in(folder) if name not in own and name.lower().endswith(".md")]
    repository = git.find(bank_path)
    if not lacking or repository is None or os.path.islink(folder):
        return []
    listed = repository.ask("ls-tree", "-rz", "--name-only", "HEAD", "--", folder)
    committed = set(map(os.path.basename, listed.split("\0")))
    names = [name for name in lacking if name not in committed and not name.startswith(".")]
    return [f"notes/{name}" for name in names if not os.path.islink(os.path.join(folder, name))]


def _linked_worktrees(repository: git.Repository) -> list[str]:
    folder = os.path.join(repository.common_dir, "worktrees")
    roots = []
    for name in sorted(files.names_in(folder)):
        dot_git = os.fsdecode(files.read_bytes(os.path.join(folder, name, "gitdir")) or b"").strip()
        root = os.path.dirname(os.path.realpath(os.path.join(folder, name, dot_git)))
        if dot_git and root != repository.root and not bank_around_worktree(root):
            roots.append(root)
    return roots
