"""Collecting what the bank claims about code, and judging each claim with git and a parser.

No hook imports this, but for the detached process that `stop` leaves to run `refresh_verdicts`.
"""

import os
import posixpath
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from memory_bank import files, git
from memory_bank.bank import handovers, item_lists, notes
from memory_bank.bank.model import Bank
from memory_bank.chats import records
from memory_bank.errors import MemoryBankError
from memory_bank.search import sources
from memory_bank.stale import cache, fingerprint, references, verdicts
from memory_bank.stale.fingerprint import NotChecked, Source
from memory_bank.stale.history import UNCOMMITTED, History
from memory_bank.stale.references import Anchor
from memory_bank.stale.verdicts import AnchorWatch, Verdict
from memory_bank.text import markdown

IGNORE_COMMENT = "<!-- mb:ignore -->"
_LOGS = ("progress.md", "progress-archive.md", "changelog.md")
_PAST_FOLDERS = (records.SHARED_FOLDER, handovers.FOLDER, "archive", "done", "reflection", "reflections")


_MOST_NAMESAKES = 5

_REFRESH_ROUNDS = 3  # a turn that ends meanwhile starts no second child, so its changes are taken up here
_NOTES_PER_SAVE = 100
_LOCK_SECONDS = 5


class Claim(NamedTuple):
    """A place where the bank refers to code: an anchor of a current note, or a missing path or code name in prose."""

    file: str  # in the bank
    line: int
    anchor: Anchor
    written: str = ""  # in prose, the path as it stands there
    beside: tuple[str, ...] = ()  # and the other paths on its line
    name: str = ""  # in prose, a word that may be a name from the code; the anchor is then empty

    @property
    def is_prose(self) -> bool:
        return bool(self.written)


def claims_in_bank(bank: Bank, problems: list[str], *, with_names: bool = False) -> list[Claim]:
    """Return the claims of pages and notes. Why a file cannot be read is added to `problems`."""
    superseded = cache.superseded_ids(bank)
    found: list[Claim] = []
    for name in sources.bank_files(bank):
        if _is_history(bank, name):
            continue
        try:
            content = item_lists.read_page(bank, name)
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
            continue
        if name.lower().startswith(f"{notes.FOLDER}/"):
            note = notes.parse(name, content)
            if note.is_current(superseded):
                found += _claims_in_note(bank, note, content)
                found += name_claims_in_note(note, content) if with_names else []
        elif not _is_finished_plan(name, content):
            found += _missing_path_claims(bank, name, content)
            found += _name_claims(name, content) if with_names else []
    return found


def name_claims_in_note(note: notes.Note, content: str) -> list[Claim]:
    """Return a claim for each code name's first mention, unless it is anchored or listed as gone."""
    first_mentions = {claim.name: claim for claim in reversed(list(_name_claims(note.file, content)))}
    accounted_for = references.paths_accounted_for(note)
    accounted_for.update(part for each in references.anchors_in_note(note) for part in each.symbol.split("."))
    return [claim for name, claim in first_mentions.items() if name not in accounted_for]


def judge_anchors(bank: Bank, anchors: set[Anchor], past: History, problems: list[str]) -> dict[Anchor, Verdict]:
    """Return a verdict on each anchor whose file is not byte for byte as it was.

    Why one cannot be judged is added to `problems`.
    """
    found = {}
    for _, group in groupby(sorted(anchors), key=lambda each: each.path):
        try:
            found.update(_judge_anchors_of_file(bank, list(group), past, problems))
        except git.GitError:
            raise
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
    return found


def judge_missing_paths(bank: Bank, missing: set[str], past: History) -> dict[str, Verdict]:
    """Return a verdict on each missing path that git once had. The others may not be paths at all."""
    known = {path for path in missing if past.has_lost(path)}
    if not known:
        return {}
    # `utils.py` or `api/routes.py` may be short for a file that is still here.
    short_for: Counter[str] = Counter()
    for name in set(map(posixpath.basename, known)):
        for path in past.by_name.get(name, []):
            if references.exists(bank, path):
                short_for.update(_path_endings(path))
    found = {}
    for path in known - past.ignored(known):
        new_path = past.moved_to(path)
        is_short_for_new_path = short_for[path] == 1 and path in _path_endings(new_path)
        if not short_for[path] or is_short_for_new_path:
            found[path] = Verdict("moved" if new_path else "gone", new_path)
    return found


def abbreviated_claims(bank: Bank, claimed: list[Claim], verdicts: dict[str, Verdict], past: History) -> set[Claim]:
    """Return the claims that say `app.ts` for `src/app.ts`, and were written after the file moved there."""
    moves = {}
    for claim in claimed:
        path = claim.anchor.path
        if claim.is_prose and path in verdicts and path in _path_endings(verdicts[path].moved_to):
            moves[claim] = (past.cause_of_loss(path) or UNCOMMITTED).commit
    pages_before = {
        claim: f"{commit + '^' if commit else 'HEAD'}:./{page}"
        for claim, commit in moves.items()
        if (page := bank.relative(bank.locate(claim.file))) and page.isprintable()
    }
    contents = past.read(set(pages_before.values()))
    times = past.times_of(set(moves.values()) - {""})
    found = set()
    for claim, commit in moves.items():
        before = contents.get(pages_before.get(claim, ""), b"").decode(errors="replace")
        if claim.written in references.paths_in(before):
            continue
        # A page may be outside git. A rename sets the change time, and a commit's time is rounded down.
        moved_at = os.stat(os.path.join(bank.project, verdicts[claim.anchor.path].moved_to)).st_ctime
        if commit:
            moved_at = min(moved_at, times[commit] + 1)
        if os.path.getmtime(bank.locate(claim.file)) >= moved_at:
            found.add(claim)
    return found


def refresh_verdicts(bank: Bank) -> None:
    """Judge the anchors of the notes that are due, and save the verdicts."""
    for _ in range(_REFRESH_ROUNDS):
        watch = AnchorWatch(bank)
        due = watch.due()
        if not due:
            return
        past = History(bank)
        superseded = cache.superseded_ids(bank, quickly=True)
        while due:
            names, due = due[:_NOTES_PER_SAVE], due[_NOTES_PER_SAVE:]
            current = [note for note in notes.readable(bank, names, []) if note.is_current(superseded)]
            found = judge_anchors(
                bank, {each for note in current for each in references.anchors_in_note(note)}, past, []
            )
            if not os.path.isdir(bank.private):  # the project was deleted meanwhile, and must stay so
                return
            with bank.locked(_LOCK_SECONDS):
                not_forgotten = [note for note in current if os.path.exists(bank.locate(note.file))]
                verdicts.update(bank, not_forgotten, found)
                watch.mark_judged(all_but=due)


def _is_history(bank: Bank, name: str) -> bool:
    *folders, base = name.lower().split("/")
    return base in (*_LOGS, bank.layout.log) or any(folder in _PAST_FOLDERS for folder in folders)


def _is_finished_plan(name: str, content: str) -> bool:
    if not name.lower().startswith("plans/"):
        return False
    sections = markdown.sections(content)
    if {task.state for task in item_lists.task_lines("", sections)} == {"done"}:
        return True
    fields, _ = markdown.split_front_matter(content)
    stated = [markdown.field_text(fields, "status")]
    stated += [markdown.status_in(line.text) for section in sections[:2] for line in section.lines]
    return any(map(markdown.says_finished, stated))


def _claims_in_note(bank: Bank, note: notes.Note, content: str) -> list[Claim]:
    """Return a claim for each of a note's anchors, and for the first mention of each other missing path."""
    front_matter = content[: len(content) - len(note.body)]
    anchored = [
        Claim(note.file, _line_of_anchor(each, front_matter), each) for each in references.anchors_in_note(note)
    ]
    mentions_last_first = reversed(list(_missing_path_claims(bank, note.file, content)))
    first_mentions = {claim.anchor.path: claim for claim in mentions_last_first}
    accounted_for = references.paths_accounted_for(note)
    return anchored + [claim for path, claim in first_mentions.items() if path not in accounted_for]


def _name_claims(name: str, content: str) -> Iterator[Claim]:
    """Yield a claim for each code name outside fenced code, where examples make up names."""
    for number, row in _lines_to_check(name, content, keep_code=False):
        for word in references.code_names_in(row):
            yield Claim(name, number, Anchor(""), name=word)


def _line_of_anchor(each: Anchor, front_matter: str) -> int:
    for number, row in enumerate(front_matter.split("\n"), 1):
        _, found, rest = row.partition(each.target)
        following = rest.lstrip("/")[:1]
        if found and following in ("", " ", '"', "'", ",", "]"):
            return number
    return 1


def _missing_path_claims(bank: Bank, name: str, content: str) -> Iterator[Claim]:
    """Yield a claim for each path that is not found from the project, the page's folder or the bank."""
    folder = os.path.dirname(os.path.join(bank.path, name))
    bases = (bank.project, folder, bank.path)
    for number, row in _lines_to_check(name, content, keep_code="```" in content or "~~~" in content):
        paths = references.paths_in(row)
        for written in paths:
            path: str | None = written
            if written.startswith("../"):
                path = bank.relative(os.path.join(folder, written))
            if path and not any(os.path.exists(os.path.join(base, written)) for base in bases):
                yield Claim(name, number, Anchor(path), written, tuple(paths))


@lru_cache(maxsize=1)  # a page without fenced code has the same lines for paths as for names
def _lines_to_check(name: str, content: str, *, keep_code: bool) -> list[tuple[int, str]]:
    """Return numbered headings and lines, apart from history, ticked tasks and lines marked to be ignored."""
    if references.is_history_page(name):
        return []
    sections = markdown.sections(content, keep_code=keep_code)
    raw_rows = content.split("\n")
    ticked = {task.line for task in item_lists.task_lines(name, sections) if task.state == "done"}
    found = []
    for section in sections:
        if references.is_history_section(section):
            continue
        heading = references.lines_without_history([markdown.Line(section.number, section.title)])
        for number, row in [*heading, *references.lines_without_history(section.lines)]:
            if row and number not in ticked and IGNORE_COMMENT not in raw_rows[number - 1]:
                found.append((number, row))
    return found


def _judge_anchors_of_file(
    bank: Bank, anchors: list[Anchor], past: History, problems: list[str]
) -> dict[Anchor, Verdict]:
    path = anchors[0].path
    moved_to = ""
    if not references.exists(bank, path):
        moved_to = past.moved_to(path) or _same_code_elsewhere(bank, anchors[-1], past)
        if not moved_to:
            return dict.fromkeys(anchors, Verdict("gone"))
    found = dict.fromkeys(anchors, Verdict("moved", moved_to)) if moved_to else {}
    source = fingerprint.load_source(bank, moved_to or path)
    for each in anchors:
        if source and each.fingerprint and each.checksum != source.checksum:
            try:
                found[each] = _judge_edited(each, source, moved_to)
            except NotChecked as reason:
                problems.append(f"{each.target} was not checked: {reason}")
    return found


def _judge_edited(each: Anchor, source: Source, moved_to: str) -> Verdict:
    code = source.fingerprint_like(each)
    if moved_to:
        return Verdict("moved", moved_to, also_changed=code != each.fingerprint) if code else Verdict("gone")
    if not code:
        return Verdict("gone", checksum=source.checksum)
    return Verdict("fresh" if code == each.fingerprint else "changed", checksum=source.checksum)


def _same_code_elsewhere(bank: Bank, lost: Anchor, past: History) -> str:
    """Return the one tracked file with the same name and fingerprint, or "".

    Git sees no rename where a small file was reformatted too, or before a shallow clone begins.
    """
    if not lost.fingerprint:
        return ""
    namesakes = past.by_name.get(posixpath.basename(lost.path), [])
    if len(namesakes) > _MOST_NAMESAKES:
        return ""
    same = []
    for path in namesakes:
        source = fingerprint.load_source(bank, path)
        with suppress(NotChecked):
            if source and source.fingerprint_like(lost) == lost.fingerprint:
                same.append(path)
    return same[0] if len(same) == 1 else ""


def _path_endings(path: str) -> list[str]:
    """Return the shorter ways to write a path: `c.py` and `b/c.py` for `a/b/c.py`."""
    folders = files.ancestors(posixpath.dirname(path))
    return [path[len(folder) + 1 :] for folder in folders if folder.strip("/")]
