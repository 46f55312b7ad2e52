"""`mb check`: the memories that the code has left behind, and the files that a merge has left in conflict."""

import os
from contextlib import suppress
from typing import Literal, NamedTuple

from memory_bank import files, text
from memory_bank.anchors import claims, history, judging, subjects, verdicts
from memory_bank.anchors.anchor import Anchor
from memory_bank.anchors.claims import Claim
from memory_bank.anchors.verdicts import State, Verdict
from memory_bank.bank import notes, settings
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.search import sources
from memory_bank.text import conflicts, redaction

_ADVICE = "If a note still holds, `mb confirm ID`; if not, `mb note … --supersedes ID`. Correct a page by hand."
_CONFLICT_ADVICE = "Resolve each conflict, and remove its markers."
_OTHER_FILES = (settings.BANK_FILE, "policy.json", ".gitattributes", ".gitignore")  # than Markdown


class Finding(NamedTuple):
    path: str  # the bank file
    line: int
    target: str  # the code's path; "" for a conflict
    state: State | Literal["conflict"]
    moved_to: str | None
    symbol: str | None = None
    note: str | None = None  # the id, if the file is a note
    also_changed: bool = False  # it has not only moved

    @property
    def what(self) -> str:
        if self.state == "conflict":
            return "has conflict markers"
        verdict = Verdict(self.state, self.moved_to or "", also_changed=self.also_changed)
        return verdict.about(Anchor(self.target, self.symbol or "").target)

    def __str__(self) -> str:
        return redaction.redact(text.printable(f"{self.path}:{self.line}: {self.what}"))


class Report(NamedTuple):
    findings: list[Finding]
    not_checked: list[str]

    def as_json(self) -> dict[str, object]:
        return {"findings": [finding._asdict() for finding in self.findings], "not_checked": self.not_checked}

    def __str__(self) -> str:
        caveats = [f"Note: {each}." for each in self.not_checked]
        if not self.findings:
            return "\n".join(["Nothing stale was found.", *caveats])
        total = text.count(len(self.findings), "finding")
        advice = dict.fromkeys(_CONFLICT_ADVICE if each.state == "conflict" else _ADVICE for each in self.findings)
        return "\n".join([*map(str, self.findings), *caveats, " ".join([f"{total}.", *advice])])


def check(bank: Bank) -> Report:
    """Also saves its verdicts for the hooks, where it can. If git fails, it raises `git.GitError` and saves none."""
    problems = history.shortcomings(bank)
    claimed = claims.in_bank(bank, problems)
    past = history.History(bank)
    by_anchor = judging.of_anchors(bank, {claim.anchor for claim in claimed if not claim.is_prose}, past, problems)
    by_path = judging.of_prose(bank, {claim.anchor.path for claim in claimed if claim.is_prose}, past)

    findings = _conflicts(bank)
    stale_notes = set()
    for claim in claimed:
        verdict = by_path.get(claim.anchor.path) if claim.is_prose else by_anchor.get(claim.anchor)
        if verdict is None or verdict.state == "fresh":
            continue
        if verdict.moved_to in claim.beside:  # "a.py is now b.py" is true
            continue
        finding = _finding(bank, claim, verdict)
        findings.append(finding)
        if finding.note:
            stale_notes.add(claim.file)

    if not bank.awaits_init:
        with suppress(MemoryBankError, OSError):
            verdicts.save(bank, stale_notes, by_anchor, by_path)
            subjects.refresh(bank)
    findings.sort(key=lambda finding: (finding.path, finding.line, finding.target))
    return Report(findings, problems)


def _conflicts(bank: Bank) -> list[Finding]:
    """The first marker of each file, history and private blocks included."""
    found = []
    for name in (*sources.bank_files(bank), *_OTHER_FILES):
        with suppress(MemoryBankError, OSError):  # a page that cannot be read is named with the claims
            if line := conflicts.conflict_line(files.read_text(bank.file(name))):
                found.append(Finding(bank.cite(bank.locate(name)), line, "", "conflict", None))
    return found


def _finding(bank: Bank, claim: Claim, verdict: Verdict) -> Finding:
    is_note = claim.file.startswith(f"{notes.FOLDER}/")
    return Finding(
        path=bank.cite(os.path.join(bank.path, claim.file)),
        line=claim.line,
        target=claim.written or claim.anchor.path,
        state=verdict.state,
        moved_to=verdict.moved_to or None,
        symbol=claim.anchor.symbol or None,
        note=notes.id_of(claim.file) if is_note else None,
        also_changed=verdict.also_changed,
    )
