"""`mb remember`: keep a standing instruction or a fact, once."""

import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from memory_bank import files, text
from memory_bank.bank import cleaning, instruction_format
from memory_bank.bank.instruction_format import Instruction, Scope
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.facts import curating, evidence, likeness, saving
from memory_bank.facts.store import Store
from memory_bank.text import host_formats, redaction

MAX_RULE_CHARS = 500
MOST_DETAILS = 20  # files, and likewise denials
_MOST_RELATED = 3
_NOT_FOUND = (
    "The quote was not found in the chats recorded here. It takes four or more words as typed, or a whole sentence, "
    "said later than any instruction that it replaces."
)


class Request(NamedTuple):
    text: str
    scope: Scope = "here"
    said: str = ""
    files: Sequence[str] = ()  # absolute, or relative to the project
    deny: Sequence[str] = ()
    supersedes: str = ""
    is_fact: bool = False


class Remembered(NamedTuple):
    request: Request
    saved: saving.Saved
    path: str
    related: list[Instruction]

    @property
    def instruction(self) -> Instruction:
        return self.saved.instruction

    @property
    def added(self) -> list[str]:
        """What a copy added to the one that was there."""
        return _additions(self.saved.twin or self.instruction, self.instruction)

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
            "duplicate": bool(self.saved.twin),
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
        opening = "Already kept" if self.saved.twin else "Kept"
        lines = [f"{opening} as {kept.id}, {curating.REACH[kept.scope]}: {text.clip(kept.text, 2000)}"]
        if self.added:
            lines.append(f"Added to it: {', '.join(self.added)}.")
        if kept.files:
            lines.append(f"It is about {', '.join(kept.files)}.")
        if kept.deny:
            lines.append(f"It denies {', '.join(kept.deny)}.")
        return lines

    def _standing(self) -> list[str]:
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
            lines.append(_NOT_FOUND)
        if kept.scope != "team" and not kept.is_confirmed and not kept.is_fact:
            lines.append(curating.how_to_confirm(kept))
        return lines

    def _replacement(self) -> list[str]:
        if self.saved.standing:
            old = self.saved.standing[0]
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
    """Without `may_loosen`, as in a call that no guard asks about, user-wide instructions and denials stay."""
    store = Store(bank)
    new = _instruction(bank, request)
    old = [store.require(request.supersedes)] if request.supersedes else []
    for each in old:
        _check_may_replace(each, new.scope, may_loosen=may_loosen)
    if quote := text.printable(request.said[: cleaning.MAX_TEXT_CHARS]).strip():
        said = evidence.find_in_project(bank, quote, later_than=[each for each in old if each.is_users_own])
        new = new._replace(said=cleaning.clean(said, bank))
    with store.locked(new.scope):
        saved = saving.save(store, new, [store.require(each.id) for each in old])
    kept = saved.instruction
    others = [each for each in store.in_force() if each.id != kept.id and each not in saved.standing]
    related = [each for each in others if _is_related(each, new)][:_MOST_RELATED]
    return Remembered(request, saved, store.cite(store.path_of(kept)), related)


def _instruction(bank: Bank | None, request: Request) -> Instruction:
    # A user-wide rule is read in other projects, where a path relative to this one would mean something else.
    project = None if request.scope == "user" else bank
    rule = text.one_line(cleaning.clean_or_refuse(request.text, "instruction", project))
    if len(rule) > MAX_RULE_CHARS:
        raise MemoryBankError(
            f"the instruction is over the limit of {MAX_RULE_CHARS} characters; shorten it, or use `mb note`"
        )
    if max(len(request.files), len(request.deny)) > MOST_DETAILS:
        raise MemoryBankError(f"an instruction takes at most {MOST_DETAILS} files and as many denials; use a wildcard")
    return Instruction(
        id=instruction_format.ID_PREFIX + os.urandom(4).hex(),
        scope=request.scope,
        text=rule,
        files=saving.unique([_project_path(bank, path) for path in request.files]),
        deny=saving.unique([_storable(str(host_formats.parse_token(token)), "token") for token in request.deny]),
        time=instruction_format.time_of(time.time()),
        is_fact=request.is_fact,
        mentions=saving.existing_paths(project, rule),
    )


def _project_path(bank: Bank | None, path: str) -> str:
    relative = bank.relative(path) if bank else files.relative(path, os.curdir)
    if relative is None or os.path.isabs(relative) or relative.split("/")[0] in (".", ".."):
        raise MemoryBankError(f"{path[:200]!r} is not inside the project; name a file, a folder or a wildcard in it")
    if "::" in relative:
        raise MemoryBankError("an instruction is about a whole file; give its path without ::SYMBOL")
    return _storable(relative, "path")


def _storable(value: str, what: str) -> str:
    """A path or a token must match as it was given, so it is refused where a rule would be cleaned."""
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
    return likeness.is_related(kept.text, new.text) or likeness.is_copy(kept.text, new.text)
