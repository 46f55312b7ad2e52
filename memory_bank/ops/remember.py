"""`mb remember` and `mb note`: keeping an instruction, a fact or a note that someone gives us."""

import os
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from memory_bank import files, git, text
from memory_bank.bank import cleaning, instruction_files, notes
from memory_bank.bank.instruction_files import Instruction, Scope
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.facts import curating, evidence
from memory_bank.facts.store import Store, is_copy, is_related
from memory_bank.stale import fingerprint, history, judging, references
from memory_bank.text import dates, host_formats, markdown, redaction

MAX_RULE_CHARS = 500
MOST_DETAILS = 20  # files, and likewise denials
_MOST_RELATED = 3
_BARE_ID = r"[0-9a-fA-F]{8}"
_QUOTE_NOT_FOUND = (
    "The quote was not found in the chats recorded here. It takes four or more words as typed, or a whole sentence, "
    "said later than any instruction that it replaces."
)


class Request(NamedTuple):
    """An instruction or a fact, as someone asked us to keep it."""

    text: str
    scope: Scope = "here"
    said: str = ""
    files: Sequence[str] = ()  # absolute, or relative to the project
    deny: Sequence[str] = ()
    supersedes: str = ""
    is_fact: bool = False


class Remembered(NamedTuple):
    """What came of a request to remember."""

    request: Request
    saved: curating.Saved
    path: str
    related: list[Instruction]

    @property
    def instruction(self) -> Instruction:
        return self.saved.instruction

    @property
    def added(self) -> list[str]:
        """What the request added to an instruction that was kept already."""
        return _additions(self.saved.duplicate or self.instruction, self.instruction)

    def as_json(self) -> dict[str, object]:
        kept = self.instruction
        return {
            "id": kept.id,
            "scope": kept.scope,
            "text": curating.redacted(kept.text),
            "said": curating.redacted(kept.said),
            "fact": kept.is_fact,
            "confirmed": kept.is_users_own,
            "files": list(map(curating.redacted, kept.files)),
            "deny": list(map(curating.redacted, kept.deny)),
            "path": self.path,
            "duplicate": bool(self.saved.duplicate),
            "added": self.added,
            "superseded": self.saved.replaced[0].id if self.saved.replaced else None,
            "related": [each.id for each in self.related],
        }

    def __str__(self) -> str:
        lines = [*self._outcome(), *self._standing(), *self._replacement()]
        lines += [f"Similar: {each.id}: {text.clip(each.text, 200)}" for each in self.related]
        if self.related:
            lines.append("If that no longer holds, remove it with `mb forget ID`.")
        return curating.redacted("\n".join(lines))

    def _outcome(self) -> list[str]:
        kept = self.instruction
        opening = "Already kept" if self.saved.duplicate else "Kept"
        lines = [f"{opening} as {kept.id}, {curating.REACH[kept.scope]}: {text.clip(kept.text, 2000)}"]
        if self.added:
            lines.append(f"Added to it: {', '.join(self.added)}.")
        if kept.files:
            lines.append(f"It is about {', '.join(kept.files)}.")
        if kept.deny:
            lines.append(f"It denies {', '.join(kept.deny)}.")
        return lines

    def _standing(self) -> list[str]:
        """Return the lines that say on whose word the instruction stands, and how to confirm or share it."""
        kept = self.instruction
        if self.request.scope == "team":
            lines = [f"It is in {self.path}; commit that to share it."]
            if self.request.said:
                lines.append("The quote is not stored, since the team can read that file.")
            return lines
        if kept.said:
            return [f'In the user\'s words: "{kept.said}"']
        if kept.scope == "team" and not self.request.said:
            return []
        lines = []
        if self.request.said:
            lines.append(_QUOTE_NOT_FOUND)
        if kept.scope != "team" and not kept.is_confirmed and not kept.is_fact:
            lines.append(curating.how_to_confirm(kept))
        return lines

    def _replacement(self) -> list[str]:
        """Return the lines that say what the instruction superseded, or why it could not."""
        if self.saved.unreplaced:
            old = self.saved.unreplaced[0]
            consent = f"forget {old.id}" if self.instruction.scope == "team" else f"confirm {self.instruction.id}"
            return [f"{old.id} is the user's own, and stands until they say otherwise or run `mb {consent}`."]
        if not self.saved.replaced:
            return []
        old = self.saved.replaced[0]
        is_only_here = self.instruction.scope == "here" and old.scope != "here"
        lines = [f"It supersedes {old.id}{' for you in this project only' if is_only_here else ''}."]
        if lifted := [token for token in old.deny if token not in self.instruction.deny]:
            lines.append(f"That one no longer denies {', '.join(lifted)}.")
        return lines


def remember(bank: Bank | None, request: Request, *, may_loosen: bool = True) -> Remembered:
    """Keep an instruction or a fact, unless it is kept already.

    Without `may_loosen`, as in a call that no guard asks about, it cannot replace a user-wide instruction or a denial.
    """
    store = Store(bank)
    named = f"{instruction_files.ID_PREFIX}{request.text}" if re.fullmatch(_BARE_ID, request.text) else request.text
    if is_kept := instruction_files.is_own_id(named):
        request = _request_to_move(store.require(named), request)
    new = _new_instruction(bank, request)
    if len(new.text) > MAX_RULE_CHARS and not is_kept:
        raise MemoryBankError(
            f"the instruction is over the limit of {MAX_RULE_CHARS} characters; shorten it, or use `mb note`"
        )
    old = [store.require(request.supersedes)] if request.supersedes else []
    for each in old:
        _check_may_replace(each, new.scope, may_loosen=may_loosen)
    if quote := text.printable(request.said[: cleaning.MAX_TEXT_CHARS]).strip():
        said = evidence.find_in_project(bank, quote, later_than=[each for each in old if each.is_users_own])
        new = new._replace(said=cleaning.clean(said, bank))
    with store.locked(new.scope):
        saved = curating.save(store, new, [store.require(each.id) for each in old])
    kept = saved.instruction
    others = [each for each in store.in_force() if each.id != kept.id and each not in saved.unreplaced]
    related = [each for each in others if _is_related(each, new)][:_MOST_RELATED]
    return Remembered(request, saved, store.cite(store.path_of(kept)), related)


def add_note(
    bank: Bank,
    title: str,
    body: str,
    *,
    kind: str | None = None,
    targets: Sequence[str] = (),
    named: Sequence[str] = (),
    supersedes: str | None = None,
    warn: Callable[[str], None] = lambda _: None,
) -> notes.Note:
    """Write a note, anchored to the code that it is about.

    `targets` are `PATH` or `PATH::SYMBOL`, absolute or relative to the project. `named` are stored as they are. Unless
    given, the kind and the targets are those of the note that this one supersedes, and `warn` is told of each of those
    targets that is no longer there.
    """
    title = text.one_line(cleaning.clean_or_refuse(title, "title", bank))
    given, bare_body = markdown.split_front_matter(cleaning.clean_or_refuse(body, "body", bank))
    fields: markdown.Fields = {**given, "type": kind or "note", "created": dates.minute()}
    if targets or named:
        anchors = [str(_parse_anchor(bank, target)) for target in targets]
        fields[references.FILES_KEY] = list(dict.fromkeys([*anchors, *named]))
    if supersedes:
        replaced = notes.find(bank, supersedes)
        fields["type"] = kind or replaced.kind
        if references.FILES_KEY not in fields and (inherited := _inherited_anchors(bank, replaced, warn)):
            fields[references.FILES_KEY] = inherited
    with bank.locked():
        old = notes.find(bank, supersedes) if supersedes else None
        same, edited = notes.copies(bank, old) if old else ([], [])
        if old:
            fields["supersedes"] = [old.id, *(each.id for each in same)] if same else old.id
        name = _unused_note_name(bank, title)
        bank.write(name, markdown.update_front_matter(f"\n# {title}\n\n{bare_body.strip()}\n", fields))
        if old:
            _mark_superseded(bank, old, by=notes.id_of(name))
    for each in edited:
        warn(f"{each.file} looks like an edited copy of the old note, and still stands; delete it if it is one")
    return notes.load(bank, name)


def _request_to_move(kept: Instruction, request: Request) -> Request:
    """Return the request that gives one of the user's for this project, with all its details, a wider scope."""
    if kept.scope != "here":
        raise MemoryBankError(f"{kept.id} is already kept {curating.REACH[kept.scope]}")
    if request.scope == "here":
        raise MemoryBankError(f"{kept.id} is an id; add --team to share it, or --user to keep it for every project")
    paths, tokens = (*kept.files, *request.files), (*kept.deny, *request.deny)
    return Request(kept.text, request.scope, request.said, paths, tokens, kept.id, kept.is_fact)


def _new_instruction(bank: Bank | None, request: Request) -> Instruction:
    # A user-wide rule is read in other projects, where a path relative to this one would mean something else.
    project = None if request.scope == "user" else bank
    rule = text.one_line(cleaning.clean_or_refuse(request.text, "instruction", project))
    if max(len(request.files), len(request.deny)) > MOST_DETAILS:
        raise MemoryBankError(f"an instruction takes at most {MOST_DETAILS} files and as many denials; use a wildcard")
    return Instruction(
        id=instruction_files.ID_PREFIX + os.urandom(4).hex(),
        scope=request.scope,
        text=rule,
        files=curating.unique([_project_path(bank, path) for path in request.files]),
        deny=curating.unique(
            [_require_storable(str(host_formats.parse_token(token)), "token") for token in request.deny]
        ),
        time=instruction_files.time_of(time.time()),
        is_fact=request.is_fact,
        mentions=_mentions(project, rule, request.scope),
    )


def _mentions(bank: Bank | None, rule: str, scope: Scope) -> tuple[str, ...]:
    """Return the paths whose absence marks a rule as stale. A teammate's clone has only those that git tracks."""
    paths = curating.existing_paths(bank, rule)
    if scope != "team" or not bank or not bank.repository:
        return paths
    return tuple(path for path in paths if bank.repository.may_track(os.path.join(bank.project, path)))


def _project_path(bank: Bank | None, path: str) -> str:
    relative = bank.relative(path) if bank else files.relative(path, os.curdir)
    if relative is None or os.path.isabs(relative) or relative.split("/")[0] in (".", ".."):
        raise MemoryBankError(f"{path[:200]!r} is not inside the project; name a file, a folder or a wildcard in it")
    if "::" in relative:
        raise MemoryBankError("an instruction is about a whole file; give its path without ::SYMBOL")
    return _require_storable(relative, "path")


def _require_storable(value: str, what: str) -> str:
    """Return a path or a token unchanged, or refuse it. Cleaning it would stop it from matching."""
    if redaction.redact(value) != value:
        raise MemoryBankError(f"a {what} holds what looks like a secret; put * in its place")
    if "`" in value or not value.isprintable() or len(value) > host_formats.MAX_TOKEN_CHARS:
        raise MemoryBankError(f"the {what} {value[:80]!r} is too long, or has a backtick or a line break; use * there")
    return value


def _check_may_replace(old: Instruction, scope: Scope, *, may_loosen: bool) -> None:
    if not may_loosen and (old.scope == "user" or old.deny):
        raise MemoryBankError(
            f"{old.id} holds in every project or has a denial, so this tool cannot replace it; "
            f"ask the user to run `mb remember TEXT --supersedes {old.id}`"
        )
    if {old.scope, scope} == {"user", "team"}:
        raise MemoryBankError(
            f"{old.id} is kept {curating.REACH[old.scope]}, so one {curating.REACH[scope]} cannot replace it; "
            f"leave out --{scope}, or use `mb forget {old.id}`"
        )


def _additions(before: Instruction, after: Instruction) -> list[str]:
    added = ["the user's words"] if after.said != before.said else []
    return added + [each for each in (*after.files, *after.deny) if each not in (*before.files, *before.deny)]


def _is_related(kept: Instruction, new: Instruction) -> bool:
    return is_related(kept.text, new.text) or is_copy(kept.text, new.text)


def _inherited_anchors(bank: Bank, old: notes.Note, warn: Callable[[str], None]) -> list[str]:
    """Return an old note's anchors for the code as it is now: following moves, and without what is gone."""
    anchors = references.anchors_in_note(old)
    if not anchors:
        return []
    judged = judging.judge_anchors(bank, set(anchors), history.History(bank), [])
    found = []
    for each in anchors:
        verdict = judged.get(each)
        path = verdict.moved_to if verdict and verdict.moved_to else each.path
        current = _current_anchor(bank, each._replace(path=path))
        if current is None:
            warn(f"{each.target} is gone, so the new note is not anchored to it; --file names other code")
            continue
        if each.symbol and not current.symbol:
            warn(f"{each.target} cannot be anchored any more, so the new note is about all of {path}")
        found.append(str(current))
    return list(dict.fromkeys(found))


def _current_anchor(bank: Bank, old: references.Anchor) -> references.Anchor | None:
    """Return the anchor for today's code: the whole file if its symbol is gone, and None if the file is."""
    if not references.exists(bank, old.path):
        return None
    if not old.fingerprint and not old.symbol:
        return old
    for symbol in (old.symbol, ""):
        with suppress(MemoryBankError):
            return fingerprint.make_anchor(bank, old.path, symbol)
    return references.Anchor(old.path)


def _mark_superseded(bank: Bank, old: notes.Note, *, by: str) -> None:
    """Write the successor's id into the old note, unless git tracks it and two branches would conflict.

    The new note's `supersedes` retires it either way.
    """
    path = bank.file(old.file)
    repository = git.find(bank.path)
    if repository is None or not repository.may_track(path):
        found = files.read_exact(path)
        bank.write(old.file, markdown.update_front_matter(found, {"superseded_by": by}), was=found)


def _parse_anchor(bank: Bank, target: str) -> references.Anchor:
    name, _, symbol = target.partition("::")
    if re.search(r":\d+$", name):
        raise MemoryBankError("lines shift, so a note is not anchored to one; give PATH or PATH::SYMBOL")
    path = bank.relative(name)
    if path is None or path == "." or not references.is_local(path):
        raise MemoryBankError(f"{name} is not inside the project; name a file or folder in {bank.project}")
    return fingerprint.make_anchor(bank, path, symbol.strip())


def _unused_note_name(bank: Bank, title: str) -> str:
    """Return a new file name, whose random ending keeps two branches from giving different notes one name."""
    slug = text.slug(title) or "note"
    while True:
        name = f"{notes.FOLDER}/{time.strftime('%Y-%m-%d_%H-%M')}_{slug}-{os.urandom(2).hex()}.md"
        if not os.path.lexists(bank.file(name)):
            return name
