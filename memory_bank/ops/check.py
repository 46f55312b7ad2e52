"""`mb check` and `mb confirm`: finding memories that no longer match the code, and renewing notes that hold."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from memory_bank import files, text
from memory_bank.bank import notes, settings
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.ops import listing
from memory_bank.ops.listing import Row
from memory_bank.search import sources
from memory_bank.stale import cache, causes, fingerprint, history, judging, references, verdicts
from memory_bank.stale.history import BranchChanges, Cause, History
from memory_bank.stale.judging import Claim
from memory_bank.stale.references import Anchor
from memory_bank.stale.verdicts import State, Verdict
from memory_bank.text import dates, markdown, redaction

_ADVICE = "If a note still holds, `mb confirm ID`; if not, `mb note … --supersedes ID`. Correct a page by hand."
_FACT_ADVICE = "Correct each with `mb remember TEXT --fact --supersedes ID`, or remove it with `mb forget ID`."
_CONFLICT_ADVICE = "Resolve each conflict, and remove its markers."
_UNCOMMITTED = "uncommitted"
_NON_MARKDOWN_FILES = (settings.BANK_FILE, "policy.json", ".gitattributes", ".gitignore")  # than Markdown


class Finding(NamedTuple):
    """A line of a bank file that no longer matches the code, or that has a merge conflict."""

    path: str  # the bank file
    line: int
    target: str  # the code's path; in a warning, its name; "" for a conflict
    state: State | Literal["conflict"]
    moved_to: str | None
    symbol: str | None = None
    note: str | None = None  # the id, if the file is a note
    also_changed: bool = False  # it has not only moved
    commit: str | None = None  # the id of the one that caused it, "uncommitted", or None if history does not show it
    commit_subject: str | None = None
    defined_in: str | None = None  # in a warning, the file that had the name

    @property
    def what(self) -> str:
        if self.state == "conflict":
            return "has conflict markers"
        if self.defined_in:
            return f"warning: {self.target} is gone from {self.defined_in}"
        verdict = Verdict(self.state, self.moved_to or "", also_changed=self.also_changed)
        return verdict.describe(Anchor(self.target, self.symbol or "").target)

    @property
    def with_cause(self) -> str:
        """The finding, and its cause on a line of its own, so that scripts can match the first line to its end."""
        if self.commit is None:
            return str(self)
        if self.commit == _UNCOMMITTED:
            return f"{self}\n  caused by an uncommitted change"
        return f"{self}\n  caused by {self.commit[:8]} {text.printable(self.commit_subject or '')}"

    def __str__(self) -> str:
        return redaction.redact(text.printable(f"{self.path}:{self.line}: {self.what}"))


class Report(NamedTuple):
    findings: list[Finding]
    not_checked: list[str]
    warnings: list[Finding]  # names in prose
    earlier: int = 0  # the findings and warnings that `since` left out
    facts: Sequence[Row] = ()  # and instructions, whose paths are gone. No findings: another branch may have the paths

    def as_json(self) -> dict[str, object]:
        return {
            "findings": [finding._asdict() for finding in self.findings],
            "warnings": [warning._asdict() for warning in self.warnings],
            "facts": list(self.facts),
            "earlier": self.earlier,
            "not_checked": self.not_checked,
        }

    def __str__(self) -> str:
        caveats = [f"Note: {each}." for each in self.not_checked]
        if self.earlier:
            caveats.append(f"Note: {self.earlier} left out as stale already; `mb check` without --since lists all.")
        listed = [*self.findings, *self.warnings]
        if self.facts:
            marked = [f"{row['id']} may be stale: {', '.join(row['missing_paths'])} is gone" for row in self.facts]
            caveats = [*marked, _FACT_ADVICE, *caveats]
            if not listed:
                return "\n".join(caveats)
        if not listed:
            nothing = "Nothing new is stale." if self.earlier else "Nothing stale was found."
            return "\n".join([nothing, *caveats])
        counts = {"finding": len(self.findings), "warning": len(self.warnings)}
        total = " and ".join(text.count(number, kind) for kind, number in counts.items() if number)
        advice = dict.fromkeys(_CONFLICT_ADVICE if each.state == "conflict" else _ADVICE for each in listed)
        return "\n".join([*(each.with_cause for each in listed), *caveats, " ".join([f"{total}.", *advice])])


class _Candidate(NamedTuple):
    """A finding, with what `--since` needs to tell whether it is new."""

    finding: Finding
    file: str  # in the bank
    written: str  # what that file has to hold for the finding to arise
    cause: Cause | None = None


class Confirmed(NamedTuple):
    id: str
    anchors: list[str]
    known_gone: list[str]


def check(bank: Bank, *, with_names: bool = False, since: str | None = None) -> Report:
    """Find the stale memories and merge conflicts, and save the verdicts for hooks if the bank can be written.

    `with_names` adds the warnings, which take a pass over history's diffs. With `since`, a git ref, the report has only
    what went stale after HEAD left it. If git fails, this raises `git.GitError` and saves nothing.
    """
    problems = history.limitations(bank)
    past = history.History(bank)
    changes = None if since is None else BranchChanges(bank, since, past)
    claimed = judging.claims_in_bank(bank, problems, with_names=with_names)
    stale = _stale_paths(bank, [claim for claim in claimed if not claim.name], past, problems)
    stale += _stale_names(bank, [claim for claim in claimed if claim.name], past, problems)
    stale += _conflicts(bank)
    kept = [each.finding for each in stale if changes is None or _is_new(bank, each, changes)]
    kept.sort(key=lambda finding: (finding.path, finding.line, finding.target))
    findings = [finding for finding in kept if not finding.defined_in]
    warnings = [finding for finding in kept if finding.defined_in]
    marked = [row for row in listing.list_instructions(bank).rows if row["missing_paths"]]
    return Report(findings, problems, _without_repeats(warnings, findings), len(stale) - len(kept), marked)


def confirm(bank: Bank, identifiers: Sequence[str]) -> dict[str, Confirmed]:
    """Anchor notes to the code as it is now, and return the results by the ids as given.

    If one of the notes cannot be confirmed, none is changed.
    """
    removed = _removed_names(bank, [notes.find(bank, each) for each in identifiers])  # too slow to hold the lock for
    with bank.locked():
        chosen = {each: notes.find(bank, each) for each in identifiers}
        all_findings = check(bank).findings
        results = {}
        rewrites = {}
        for identifier, note in chosen.items():
            findings = [finding for finding in all_findings if finding.note == note.id]
            anchors = _new_anchors(bank, note, findings)
            accepted = _known_gone(bank, note, findings, removed.get(note.file, []))
            changes = {
                references.FILES_KEY: anchors or None,
                references.KNOWN_GONE_KEY: accepted or None,
                "confirmed": dates.minute(),
            }
            content = files.read_exact(bank.file(note.file))
            rewrites[note.file] = (content, markdown.update_front_matter(content, changes))
            results[identifier] = Confirmed(
                note.id, [references.parse_anchor(each).target for each in anchors], accepted
            )
        for file, (content, updated) in rewrites.items():
            bank.write(file, updated, was=content)
        check(bank)  # so that hooks stop warning
    return results


def _stale_paths(bank: Bank, claimed: list[Claim], past: history.History, problems: list[str]) -> list[_Candidate]:
    """Return the claims about files and symbols that no longer hold, and save the verdicts for hooks."""
    by_anchor = judging.judge_anchors(bank, {claim.anchor for claim in claimed if not claim.is_prose}, past, problems)
    claimed, by_path = _judge_prose(bank, claimed, past)
    anchor_causes = causes.of_stale_anchors(bank, by_anchor, past)
    found = []
    for claim in claimed:
        verdict = by_path.get(claim.anchor.path) if claim.is_prose else by_anchor.get(claim.anchor)
        if verdict is None or verdict.state == "fresh":
            continue
        if verdict.moved_to in claim.beside:  # "a.py is now b.py" is true
            continue
        cause = past.cause_of_loss(claim.anchor.path) if claim.is_prose else anchor_causes.get(claim.anchor)
        written = claim.written or claim.anchor.fingerprint or claim.anchor.target
        found.append(_Candidate(_finding(bank, claim, verdict, cause), claim.file, written, cause))

    _save_verdicts(bank, found, by_anchor, by_path)
    return found


def _judge_prose(bank: Bank, claimed: list[Claim], past: history.History) -> tuple[list[Claim], dict[str, Verdict]]:
    """Return the claims that do not merely abbreviate a path, and the verdicts on their paths in prose."""
    by_path = judging.judge_missing_paths(bank, {claim.anchor.path for claim in claimed if claim.is_prose}, past)
    short_forms = judging.abbreviated_claims(bank, claimed, by_path, past)
    claimed = [claim for claim in claimed if claim not in short_forms]
    by_path = {claim.anchor.path: by_path[claim.anchor.path] for claim in claimed if claim.anchor.path in by_path}
    return claimed, by_path


def _save_verdicts(
    bank: Bank, found: list[_Candidate], by_anchor: dict[Anchor, Verdict], by_path: dict[str, Verdict]
) -> None:
    """Save the verdicts for hooks, if the bank can be written."""
    if not bank.awaits_init:
        with suppress(MemoryBankError, OSError):
            verdicts.save(bank, {each.file for each in found if each.finding.note}, by_anchor, by_path)
            cache.refresh_note_paths(bank)


def _stale_names(bank: Bank, claimed: list[Claim], past: history.History, problems: list[str]) -> list[_Candidate]:
    """Return a warning for each name in prose that the code has lost."""
    removed = causes.of_removed_names(bank, {claim.name for claim in claimed}, past, problems)
    found = []
    for claim in claimed:
        if removal := removed.get(claim.name):
            finding = _finding(bank, claim, Verdict("gone"), removal.cause)
            warning = finding._replace(target=claim.name, defined_in=removal.path)
            found.append(_Candidate(warning, claim.file, claim.name, removal.cause))
    return found


def _without_repeats(warnings: list[Finding], findings: list[Finding]) -> list[Finding]:
    """Drop the warnings that a finding covers: `Cart.java` is both a path and a name."""
    named = {(each.path, each.line, os.path.splitext(each.target)[0]) for each in findings}
    return [each for each in warnings if (each.path, each.line, each.target) not in named]


def _is_new(bank: Bank, stale: _Candidate, changes: BranchChanges) -> bool:
    """Return True if the changes broke the memory, or wrote one that was stale from the start."""
    page = changes.page_before(bank.relative(bank.file(stale.file)) or "")
    whole_word = re.compile(rf"(?<!\w){re.escape(stale.written)}(?!\w)", re.ASCII)
    if page is not None and not whole_word.search(page.replace("\\", "/")):
        return True
    return stale.finding.state != "conflict" and changes.caused(stale.cause, stale.finding.target)


def _conflicts(bank: Bank) -> list[_Candidate]:
    """Return the first conflict marker of each bank file, history and private blocks included."""
    found = []
    for name in (*sources.bank_files(bank), *_NON_MARKDOWN_FILES):
        with suppress(MemoryBankError, OSError):  # a page that cannot be read is named with the claims
            if line := markdown.conflict_line(files.read_text(bank.file(name))):
                finding = Finding(bank.cite(bank.locate(name)), line, "", "conflict", None)
                found.append(_Candidate(finding, name, "<<<<<<<"))
    return found


def _finding(bank: Bank, claim: Claim, verdict: Verdict, cause: Cause | None) -> Finding:
    is_note = claim.file.startswith(f"{notes.FOLDER}/")
    finding = Finding(
        path=bank.cite(os.path.join(bank.path, claim.file)),
        line=claim.line,
        target=claim.written or claim.anchor.path,
        state=verdict.state,
        moved_to=verdict.moved_to or None,
        symbol=claim.anchor.symbol or None,
        note=notes.id_of(claim.file) if is_note else None,
        also_changed=verdict.also_changed,
    )
    if cause is None:
        return finding
    subject = text.one_line(redaction.redact(cause.subject), 72)
    return finding._replace(commit=cause.commit or _UNCOMMITTED, commit_subject=subject or None)


def _removed_names(bank: Bank, chosen: list[notes.Note]) -> dict[str, list[str]]:
    """Return, by each note's file, the names in its text that the code has lost."""
    claimed = [
        claim for note in chosen for claim in judging.name_claims_in_note(note, files.read_text(bank.file(note.file)))
    ]
    removed = causes.of_removed_names(bank, {claim.name for claim in claimed}, History(bank), [])
    found: dict[str, list[str]] = {}
    for claim in claimed:
        if claim.name in removed:
            found.setdefault(claim.file, []).append(claim.name)
    return found


def _new_anchors(bank: Bank, note: notes.Note, findings: list[Finding]) -> list[str]:
    """Return a note's anchors renewed, and one more for each file in its text that has moved."""
    moves = {finding.target: finding.moved_to for finding in findings if finding.moved_to}
    old = references.anchors_in_note(note)
    new = []
    for each in old:
        if renewed := _renewed_anchor(bank, note, each, moves.get(each.path, each.path)):
            new.append(renewed)
    anchored = {each.path for each in old}
    new += [Anchor(new_path) for path, new_path in moves.items() if path not in anchored]
    return list(dict.fromkeys(map(str, new)))


def _known_gone(bank: Bank, note: notes.Note, findings: list[Finding], names: list[str]) -> list[str]:
    """Return the missing paths and names to accept in a note, whose text is the author's and stays as it is."""
    missing = [
        each.target for each in findings if each.target in note.body and not references.exists(bank, each.target)
    ]
    return list(dict.fromkeys([*markdown.field_list(note.fields, references.KNOWN_GONE_KEY), *missing, *names]))


def _renewed_anchor(bank: Bank, note: notes.Note, old: Anchor, path: str) -> Anchor | None:
    """Return the anchor for the code as it is now, or None if it has no fingerprint and its file is gone."""
    if not old.fingerprint:
        return old._replace(path=path) if references.exists(bank, path) else None
    try:
        return fingerprint.make_anchor(bank, path, old.symbol)
    except MemoryBankError:
        raise MemoryBankError(
            f"{old.target} is gone, so there is nothing to anchor to; "
            f"use `mb note … --file NEW --supersedes {note.id}`, or `mb forget {note.id}`"
        ) from None
