"""The commit that made an anchor stale, found by judging the past versions of its file. Hooks never import this."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from memory_bank.anchors import anchor, fingerprint, history
from memory_bank.anchors.anchor import Anchor
from memory_bank.anchors.fingerprint import NotChecked, Source
from memory_bank.anchors.history import UNCOMMITTED, Cause, History
from memory_bank.anchors.verdicts import Verdict
from memory_bank.bank.model import Bank

_MOST_EDITS = 50  # judged for each file


class _Edit(NamedTuple):
    cause: Cause
    before: str  # the ids of two blobs
    after: str


def of_anchors(bank: Bank, judged: Mapping[Anchor, Verdict], past: History) -> dict[Anchor, Cause | None]:
    """For each stale anchor. None where history does not show it."""
    if not past.has_commits:
        return {}
    stale = sorted(each for each, verdict in judged.items() if verdict.state != "fresh")
    edited = [each for each in stale if anchor.exists(bank, each.path)]
    found = {each: past.cause_of_loss(each.path) for each in set(stale).difference(edited)}
    if not edited:
        return found
    edits = _edits(bank, {each.path for each in edited})
    blobs = past.read({blob for listed in edits.values() for edit in listed for blob in (edit.before, edit.after)})
    versions = None
    for each in edited:
        if versions is None or versions.path != each.path:
            versions = _Versions(each.path, blobs)
        found[each] = _of_edited(each, fingerprint.load(bank, each.path), edits.get(each.path, []), versions)
    return found


class _Versions:
    """One file's past contents, each parsed at most once."""

    def __init__(self, path: str, blobs: Mapping[str, bytes]) -> None:
        self.path = path
        self._blobs = blobs
        self._sources: dict[str, Source] = {}

    def __getitem__(self, blob: str) -> Source:
        if blob not in self._sources:
            self._sources[blob] = Source(self.path, anchor.normalised(self._blobs.get(blob, b"")))
        return self._sources[blob]


def _of_edited(each: Anchor, now: Source | None, edits: list[_Edit], versions: _Versions) -> Cause | None:
    if not edits or now is None:
        return UNCOMMITTED
    code_now = _code(each, now)
    committed = _code(each, versions[edits[0].after])
    if committed == each.code:
        return UNCOMMITTED
    last_change = None if committed == code_now else UNCOMMITTED
    for edit in edits:
        if last_change and not code_now:  # a symbol that is gone went with its last change
            break
        before, after = _code(each, versions[edit.before]), _code(each, versions[edit.after])
        if before == after:
            continue
        if before == each.code:
            return edit.cause
        last_change = last_change or edit.cause
    return last_change  # the anchored code may never have been committed


def _code(each: Anchor, source: Source) -> str | None:
    try:
        return source.code_for(each)
    except NotChecked:
        return None


def _edits(bank: Bank, paths: set[str]) -> dict[str, list[_Edit]]:
    """Newest first. The paths go through standard input, as there may be thousands."""
    listed = "".join(f"{path}\n" for path in ["HEAD", "--", *sorted(paths)])
    options = ("--topo-order", "--raw", "--no-abbrev", "--no-renames", "--relative", "-z", history.CAUSE_FORMAT)
    # With `-c`, a merge is listed for the files that differ from all its parents.
    log = history.ask_git(bank.project, "--literal-pathspecs", "log", "-c", *options, "--stdin", stdin=listed)
    found: dict[str, list[_Edit]] = {}
    for path, edit in _parse(log):
        found.setdefault(path, []).append(edit)
    return {path: edits[:_MOST_EDITS] for path, edits in found.items()}


def _parse(log: str) -> Iterator[tuple[str, _Edit]]:
    """After a commit's line come pairs of `:MODE MODE BLOB BLOB STATUS` and a path."""
    cause = UNCOMMITTED
    fields = filter(None, (field.strip("\n") for field in log.split("\0")))
    for field in fields:
        if field.startswith(":"):
            blobs = re.findall(r"[0-9a-f]{40,}", field)
            yield next(fields, ""), _Edit(cause, blobs[0], blobs[-1])
        else:
            cause = history.cause_of(field) or cause
