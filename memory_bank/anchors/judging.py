"""Giving verdicts on anchors and paths, with git and a parser. Hooks never import this."""

import os
import posixpath
from collections import Counter
from contextlib import suppress
from itertools import groupby

from memory_bank import files, git
from memory_bank.anchors import anchor, fingerprint, mentions
from memory_bank.anchors.anchor import Anchor
from memory_bank.anchors.claims import Claim
from memory_bank.anchors.fingerprint import NotChecked, Source
from memory_bank.anchors.history import UNCOMMITTED, History
from memory_bank.anchors.verdicts import Verdict
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError

_MOST_NAMESAKES = 5


def of_anchors(bank: Bank, anchors: set[Anchor], past: History, problems: list[str]) -> dict[Anchor, Verdict]:
    """Leaves out those whose file is byte for byte as it was. Why one cannot be judged is added to `problems`."""
    found = {}
    for _, group in groupby(sorted(anchors), key=lambda each: each.path):
        try:
            found.update(_of_one_path(bank, list(group), past, problems))
        except git.GitError:
            raise
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
    return found


def _of_one_path(bank: Bank, anchors: list[Anchor], past: History, problems: list[str]) -> dict[Anchor, Verdict]:
    path = anchors[0].path
    if anchor.exists(bank, path):
        source = fingerprint.load(bank, path)
        if source is None:
            return {}
        return _of_present(anchors, source, problems)
    new_path = past.moved_to(path) or _same_code_elsewhere(bank, anchors[-1], past)
    if not new_path:
        return dict.fromkeys(anchors, Verdict("gone"))
    source = fingerprint.load(bank, new_path)
    return {each: _of_moved(each, new_path, source) for each in anchors}


def _of_present(anchors: list[Anchor], source: Source, problems: list[str]) -> dict[Anchor, Verdict]:
    found = {}
    for each in anchors:
        try:
            if _is_edited(each, source):
                found[each] = _of_edited(each, source)
        except NotChecked as reason:
            problems.append(f"{each.target} was not checked: {reason}")
    return found


def _is_edited(each: Anchor, source: Source) -> bool:
    return bool(each.code) and source.raw != each.raw


def _of_edited(each: Anchor, source: Source) -> Verdict:
    code = source.code_for(each)
    if not code:
        return Verdict("gone", raw=source.raw)
    if code != each.code:
        return Verdict("changed", raw=source.raw)
    return Verdict("fresh", raw=source.raw)


def _of_moved(each: Anchor, new_path: str, source: Source | None) -> Verdict:
    if source is None or not _is_edited(each, source):
        return Verdict("moved", new_path)
    try:
        code = source.code_for(each)
    except NotChecked:
        return Verdict("moved", new_path)
    if not code:
        return Verdict("gone")
    return Verdict("moved", new_path, also_changed=code != each.code)


def _same_code_elsewhere(bank: Bank, lost: Anchor, past: History) -> str:
    """The one tracked file with the same name and code, or "".

    Git sees no rename where a small file was reformatted too, or before a shallow clone begins.
    """
    if not lost.code:
        return ""
    namesakes = past.by_name.get(posixpath.basename(lost.path), [])
    if len(namesakes) > _MOST_NAMESAKES:
        return ""
    same = []
    for path in namesakes:
        source = fingerprint.load(bank, path)
        with suppress(NotChecked):
            if source and source.code_for(lost) == lost.code:
                same.append(path)
    return same[0] if len(same) == 1 else ""


def of_prose(bank: Bank, missing: set[str], past: History) -> dict[str, Verdict]:
    """Leaves out the paths that git never knew: they may not be paths at all."""
    known = {path for path in missing if past.knew(path)}
    if not known:
        return {}
    # `utils.py` or `api/routes.py` may be short for a file that is still here.
    short_for: Counter[str] = Counter()
    for path in past.tracked:
        if anchor.exists(bank, path):
            short_for.update(_endings(path))
    found = {}
    for path in known - past.ignored(known):
        new_path = past.moved_to(path)
        is_short_for_new_path = short_for[path] == 1 and path in _endings(new_path)
        if not short_for[path] or is_short_for_new_path:
            found[path] = Verdict("moved" if new_path else "gone", new_path)
    return found


def short_forms(bank: Bank, claimed: list[Claim], verdicts: dict[str, Verdict], past: History) -> set[Claim]:
    """Return the claims that say `app.ts` for `src/app.ts`, and were written after the file moved there."""
    moves = {}
    for claim in claimed:
        path = claim.anchor.path
        if claim.is_prose and path in verdicts and path in _endings(verdicts[path].moved_to):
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
        if claim.written in mentions.in_text(before):
            continue
        # A page may be outside git. A rename sets the change time, and a commit's time is rounded down.
        moved_at = os.stat(os.path.join(bank.project, verdicts[claim.anchor.path].moved_to)).st_ctime
        if commit:
            moved_at = min(moved_at, times[commit] + 1)
        if os.path.getmtime(bank.locate(claim.file)) >= moved_at:
            found.add(claim)
    return found


def _endings(path: str) -> list[str]:
    """For `a/b/c.py`, `c.py` and `b/c.py`."""
    folders = files.ancestors(posixpath.dirname(path))
    return [path[len(folder) + 1 :] for folder in folders if folder.strip("/")]
