"""Codex's past chats: which rollout files are a project's, and the chat in one."""

import glob
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from memory_bank import git
from memory_bank.capture.entries import Entry
from memory_bank.hosts import checkouts
from memory_bank.hosts.codex import rollouts
from memory_bank.hosts.codex.events import NAME, SCRIPTS
from memory_bank.hosts.codex.rollouts import Row
from memory_bank.hosts.codex.work import Work
from memory_bank.hosts.imported import Imported, moment
from memory_bank.hosts.jsonl import Rows
from memory_bank.hosts.payloads import mapping, native_path, string

OTHER_SUFFIXES: tuple[str, ...] = ()
_TURN_ENDS = ("task_complete", "turn_complete", "turn_aborted")

folders = rollouts.folders


def find(roots: Sequence[str]) -> list[str]:
    """All projects' files lie together, so each chat's `cwd` decides."""
    found = []
    for folder in folders():
        for path in filter(os.path.isfile, glob.glob(f"{glob.escape(folder)}/**/*.jsonl", recursive=True)):
            meta = rollouts.meta_of(path)
            if checkouts.holding(string(meta, "cwd"), roots) and not _ran_in_deleted_clone(meta, roots):
                found.append(path)
    return found


def _ran_in_deleted_clone(meta: Row, roots: Sequence[str]) -> bool:
    """Return True if the chat's folder is gone, and was a clone of another repository inside this project."""
    cwd = string(meta, "cwd")
    remote = string(mapping(meta.get("git")), "repository_url")
    if not remote or cwd in roots or not checkouts.is_gone(cwd):
        return False
    repository = git.find(roots[0])
    return repository is not None and _repository_name(remote) != _repository_name(repository.origin_url())


def _repository_name(url: str) -> str:
    return os.path.basename(url.rstrip("/")).removesuffix(".git").lower()


def recognises(row: Mapping[str, Any]) -> bool:
    return "payload" in row


def chats(rows: Rows) -> Iterator[Imported]:
    if rollouts.is_background(rows.path):
        return
    meta = rollouts.meta_of(rows.path)
    cwd = native_path(string(meta, "cwd"))
    parent_id = rollouts.top_chat(rows.path, meta)
    work = Work(cwd)
    yield Imported(
        id=string(meta, "id") or os.path.basename(rows.path).removesuffix(".jsonl"),
        host=NAME,
        entries=_Reader(work).entries(rollouts.own_rows(rows, meta)),
        started=moment(meta.get("timestamp")),
        branch=string(mapping(meta.get("git")), "branch"),
        cwd=cwd,
        is_subagent=bool(parent_id) or "subagent" in mapping(meta.get("source")),
        parent_id=parent_id,
        folders=work.folders,
        undone=_Reader(Work(cwd)).entries(rollouts.undone_rows(rows.path)),
        is_scripted=string(meta, "originator") in SCRIPTS,
    )


class _Reader:
    def __init__(self, work: Work) -> None:
        self._work = work
        self._last_words: list[Entry] = []  # held back: older versions do not mark a turn's running commentary

    def entries(self, rows: Iterable[Row]) -> Iterator[Entry]:
        for row in rows:
            when = moment(row.get("timestamp"))
            for entry in self._of_row(row):
                yield entry._replace(time=entry.time or when)
        yield from self._end_turn()

    def _of_row(self, row: Row) -> Iterator[Entry]:
        payload = mapping(row.get("payload"))
        if row.get("type") == "turn_context":
            self._work.cwd = native_path(string(payload, "cwd")) or self._work.cwd
        elif row.get("type") == "response_item":
            yield from self._of_item(payload, moment(row.get("timestamp")))
        elif row.get("type") == "event_msg" and payload.get("type") in _TURN_ENDS:
            yield from self._end_turn()
        elif row.get("type") == "event_msg":
            yield from self._work.event(payload)

    def _of_item(self, item: Row, when: float) -> Iterator[Entry]:
        kind = string(item, "type")
        said = rollouts.said(item)
        if kind in rollouts.CALLS:
            self._last_words = []
            self._work.call(item)
        elif kind.endswith("_output"):
            yield from self._work.result(item)
        elif said and item["role"] == "user":
            yield from self._end_turn()
            yield Entry("prompt", said)
        elif said and item.get("phase") != "commentary":
            self._last_words.append(Entry("answer", said, time=when))
            if item.get("phase") == "final_answer":
                yield from self._end_turn()

    def _end_turn(self) -> Iterator[Entry]:
        answers, self._last_words = self._last_words, []
        answered_at = answers[0].time if answers else 0.0
        yield from (entry._replace(time=answered_at) for entry in self._work.still_running())
        yield from answers
