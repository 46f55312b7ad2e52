"""`mb check`: the memories that the code has left behind."""

import os
import posixpath
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from memory_bank import files, git, text
from memory_bank.anchors import anchor, fingerprint, history, mentions, subjects, verdicts
from memory_bank.anchors.anchor import Anchor
from memory_bank.anchors.verdicts import Verdict
from memory_bank.bank import notes, tasks
from memory_bank.bank.model import Bank
from memory_bank.capture import records
from memory_bank.errors import MemoryBankError
from memory_bank.search import sources
from memory_bank.text import frontmatter, markdown, redaction

IGNORE = "<!-- mb:ignore -->"
_MOST_NAMESAKES = 5
_LOGS = ("progress.md", "progress-archive.md", "changelog.md")
_PAST_FOLDERS = (records.SHARED_FOLDER, "archive", "done")
_FINISHED = ("done", "completed", "complete", "finished", "superseded", "cancelled")


class Finding(NamedTuple):
    path: str  # the bank file
    line: int
    target: str  # the code's path
    state: str
    moved_to: str | None
    symbol: str | None = None
    note: str | None = None  # the id, if the file is a note
    also_changed: bool = False  # it has not only moved

    @property
    def what(self) -> str:
        return Verdict(self.state, self.moved_to or "", also="changed" * self.also_changed).about(
            Anchor(self.target, self.symbol or "").target
        )

    def __str__(self) -> str:
        return redaction.redact(text.printable(f"{self.path}:{self.line}: {self.what}"))


class Report(NamedTuple):
    findings: list[Finding]
    not_checked: list[str]

    def as_json(self) -> dict[str, object]:
        return {"findings": [finding._asdict() for finding in self.findings], "not_checked": self.not_checked}

    def __str__(self) -> str:
        lines = [*map(str, self.findings), *(f"Note: {each}." for each in self.not_checked)]
        if not self.findings:
            return "\n".join(["Nothing stale was found.", *lines])
        mend = "If a note still holds, `mb confirm ID`; if not, `mb note … --supersedes ID`. Correct a page by hand."
        return "\n".join([*lines, f"{text.count(len(self.findings), 'finding')}. {mend}"])


class _Claim(NamedTuple):
    file: str
    line: int
    anchor: Anchor
    written: str = ""  # in prose, the path as it stands there
    beside: tuple[str, ...] = ()  # and the other paths on its line


def check(bank: Bank) -> Report:
    """Also saves its verdicts for the hooks, where it can."""
    problems = history.shortcomings(bank)
    claims, past = list(_claims(bank, problems)), history.History(bank)
    by_anchor = _judge_anchors(bank, {claim.anchor for claim in claims if not claim.written}, past, problems)
    by_path = _judge_prose(bank, {claim.anchor.path for claim in claims if claim.written}, past)
    findings, stale_notes = [], set()
    for claim in claims:
        verdict = by_path.get(claim.anchor.path) if claim.written else by_anchor.get(claim.anchor)
        # "a.py is now b.py" is true.
        if verdict is None or verdict.state == "fresh" or verdict.moved_to in claim.beside:
            continue
        note = notes.id_of(claim.file) if claim.file.startswith(f"{notes.FOLDER}/") else None
        if note:
            stale_notes.add(claim.file)
        place = (bank.cite(os.path.join(bank.path, claim.file)), claim.line, claim.written or claim.anchor.path)
        findings.append(
            Finding(
                *place, verdict.state, verdict.moved_to or None, claim.anchor.symbol or None, note, bool(verdict.also)
            )
        )
    if not bank.awaits_init:
        with suppress(MemoryBankError, OSError):
            verdicts.save(bank, stale_notes, by_anchor, by_path)
            subjects.refresh(bank)
    return Report(sorted(findings, key=lambda finding: finding[:3]), problems)


def _claims(bank: Bank, problems: list[str]) -> Iterator[_Claim]:
    by_note: dict[str, list[_Claim]] = {}
    replaced: set[str] = set()
    for name in sources.bank_files(bank):
        *folders, base = name.lower().split("/")
        if base in (*_LOGS, bank.layout.log) or any(folder in _PAST_FOLDERS for folder in folders):
            continue
        try:
            content = bank.read(name)
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
            continue
        if folders[:1] == [notes.FOLDER]:
            note = notes.parse(name, content)
            replaced.update(note.supersedes)
            by_note[note.id] = [] if note.is_retired else _in_note(bank, note, content)
        elif folders[:1] != ["plans"] or not _is_finished(content):
            yield from _in_prose(bank, name, content)
    yield from (claim for identifier, claims in by_note.items() if identifier not in replaced for claim in claims)


def _is_finished(plan: str) -> bool:
    sections = markdown.sections(plan)
    states = {task.state for task in tasks.parse("", sections)}
    opening = [markdown.plain(line.text).lower() for part in sections[:2] for line in part.lines]
    said = [frontmatter.scalar(frontmatter.split(plan)[0], "status").lower()]
    said += [row.partition(":")[2].strip(" ✅.") for row in opening if row.startswith("status:")]
    return states == {"done"} or any(status in _FINISHED for status in said)


def _in_note(bank: Bank, note: notes.Note, content: str) -> list[_Claim]:
    rows = content[: len(content) - len(note.body)].split("\n")
    claims = [
        _Claim(note.file, next((number for number, row in enumerate(rows, 1) if _lists(row, each)), 1), each)
        for each in anchor.of(note)
    ]
    settled = {*frontmatter.items(note.fields, anchor.ACCEPTED_KEY), *(claim.anchor.path for claim in claims)}
    prose = {claim.anchor.path: claim for claim in reversed(list(_in_prose(bank, note.file, content)))}
    return claims + [claim for path, claim in prose.items() if path not in settled]


def _lists(row: str, each: Anchor) -> bool:
    return each.target in row and row.partition(each.target)[2].lstrip("/")[:1] in " \"',]"


def _in_prose(bank: Bank, name: str, content: str) -> Iterator[_Claim]:
    sections, rows = markdown.sections(content, keep_code=True), content.split("\n")
    ticked = {task.line for task in tasks.parse(name, sections) if task.state == "done"}
    folder = os.path.dirname(os.path.join(bank.path, name))
    for number, row in (line for part in sections for line in ((part.number, part.title), *part.lines)):
        paths = mentions.in_text(row)
        if not paths or number in ticked or IGNORE in rows[number - 1]:
            continue
        for written in paths:
            path = bank.relative(os.path.join(folder, written)) if written.startswith("../") else written
            if path and not any(
                os.path.exists(os.path.join(base, written)) for base in (bank.project, folder, bank.path)
            ):
                yield _Claim(name, number, Anchor(path), written, tuple(paths))


def _judge_anchors(
    bank: Bank, anchors: set[Anchor], past: history.History, problems: list[str]
) -> dict[Anchor, Verdict]:
    """Leaves out those whose file is byte for byte as it was."""
    found = {}
    for path, group in groupby(sorted(anchors), key=lambda each: each.path):
        is_here, own = anchor.exists(bank, path), list(group)
        try:
            now = path if is_here else past.moved_to(path) or _same_code_elsewhere(bank, own[-1], past)
            source = fingerprint.load(bank, now) if now else None
        except git.GitError:
            raise
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
            continue
        for each in own:
            is_same = source is None or not each.code or source.raw == each.raw
            code = each.code if is_same or source is None else source.code(each.symbol)
            raw = source.raw if source and is_here else ""
            if not now or (each.code and not code):
                found[each] = Verdict("gone", raw=raw)
            elif not is_here:
                found[each] = Verdict("moved", now, also="" if code == each.code else "changed")
            elif not is_same:
                found[each] = Verdict("fresh" if code == each.code else "changed", raw=raw)
    return found


def _same_code_elsewhere(bank: Bank, lost: Anchor, past: history.History) -> str:
    """Git sees no rename where a small file was reformatted too, or before a shallow clone begins."""
    namesakes = past.by_name.get(posixpath.basename(lost.path), []) if lost.code else []
    sources = filter(None, (fingerprint.load(bank, path) for path in namesakes if len(namesakes) <= _MOST_NAMESAKES))
    same = [source.path for source in sources if source.code(lost.symbol) == lost.code]
    return same[0] if len(same) == 1 else ""


def _judge_prose(bank: Bank, missing: set[str], past: history.History) -> dict[str, Verdict]:
    known = {path for path in missing if past.knew(path)}
    if not known:
        return {}
    # `utils.py` or `api/routes.py` may be short for a file that is still here.
    endings = Counter(ending for path in past.tracked if anchor.exists(bank, path) for ending in _endings(path))
    found = {}
    for path in known - past.ignored(known):
        now = past.moved_to(path)
        if not endings[path] or (now and endings[path] == 1 and path in _endings(now)):
            found[path] = Verdict("moved" if now else "gone", now)
    return found


def _endings(path: str) -> list[str]:
    folders = files.ancestors(posixpath.dirname(path))
    return [path[len(folder) + 1 :] for folder in folders if folder.strip("/")]
