"""Turns the transcripts that a repository publishes into one author's stream of events.

Labels refer to an event by its position, so neither the choice of events nor their order may change.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.history.clone import Clone
from benchmarks.history.events import Event, Kind
from benchmarks.history.scrub import scrubbed
from benchmarks.history.sources import Source
from benchmarks.history.transcript import read_events

AGENTS = (None, "Agent", "Claude Code", "Codex")
UUID_LENGTH = 36
# The labels were made from clones without files this large, so a full clone must leave them out too.
TOO_LARGE = 4 * 1024**2


class Copy(NamedTuple):
    """A chat's transcript, as it was saved at one checkpoint."""

    chat: str
    checkpoint: str
    created: str
    blob: str
    size: int  # 0 if the clone lacks it


def convert(clone: Clone, source: Source) -> list[Event]:
    copies = list(_copies(clone, source.commit))
    events = _chat_events(clone, _longest(copies), source.author)
    chats = {event.chat for event in events}
    events.extend(_commits(clone, copies, chats))
    return sorted(events, key=lambda event: event.time)


def _copies(clone: Clone, commit: str) -> Iterator[Copy]:
    blobs = clone.blobs(commit)
    transcripts = {path: blob for path, blob in blobs.items() if path.endswith("full.jsonl")}
    sizes = clone.sizes(transcripts.values())
    for path, blob in transcripts.items():
        metadata_path = path.removesuffix("full.jsonl") + "metadata.json"
        if metadata_path not in blobs:
            continue
        metadata = json.loads(clone.text(blobs[metadata_path]) or "{}")
        chat = metadata.get("session_id", "")[-UUID_LENGTH:]  # some ids have a date in front
        if chat and metadata.get("agent") in AGENTS:
            checkpoint = "".join(path.split("/")[:2])  # ab/cdef/0/full.jsonl is of checkpoint abcdef
            yield Copy(chat, checkpoint, metadata.get("created_at", ""), blob, sizes.get(blob, 0))


def _longest(copies: list[Copy]) -> list[Copy]:
    """The longest copy of each chat."""
    longest: dict[str, Copy] = {}
    for copy in copies:
        if not 0 < copy.size < TOO_LARGE:
            continue
        if copy.chat not in longest or copy.size > longest[copy.chat].size:
            longest[copy.chat] = copy
    return list(longest.values())


def _chat_events(clone: Clone, copies: list[Copy], author: int) -> list[Event]:
    events: list[Event] = []
    seen: set[str | None] = set()
    for copy, checkout in _of_author(clone, copies, author):
        found = list(read_events(clone.text(copy.blob), seen))
        if any(event.kind is Kind.PROMPT for event in found):
            events.extend(scrubbed(event._replace(chat=copy.chat), checkout) for event in found)
    return events


def transcripts(clone: Clone, source: Source) -> Iterator[tuple[Copy, str]]:
    """The transcripts behind a history, oldest first, each with the folder that it ran in."""
    return _of_author(clone, _longest(list(_copies(clone, source.commit))), source.author)


def all_transcripts(clone: Clone, source: Source) -> Iterator[tuple[str, str, str]]:
    """Every author's transcripts in a history's repository: each chat's id, the folder that it ran in, and its text."""
    for copy in _longest(list(_copies(clone, source.commit))):
        text = clone.text(copy.blob)
        yield copy.chat, _checkout(text), text


def _of_author(clone: Clone, copies: list[Copy], author: int) -> Iterator[tuple[Copy, str]]:
    checkouts = {copy.chat: _checkout(clone.text(copy.blob)) for copy in copies}
    # Transcripts name no author, so people are told apart by their home folders.
    homes = Counter(_home(checkout) for checkout in checkouts.values())
    authors_home, _count = homes.most_common()[author]
    for copy in sorted(copies, key=lambda copy: copy.created):
        if _home(checkouts[copy.chat]) == authors_home:
            yield copy, checkouts[copy.chat]


def _checkout(transcript: str) -> str:
    if first_cwd := re.search(r'"cwd": ?"([^"]+)"', transcript):
        return first_cwd[1]
    return ""


def _home(checkout: str) -> str:
    return "/".join(checkout.split("/")[:3])


def _commits(clone: Clone, copies: list[Copy], chats: set[str]) -> Iterator[Event]:
    """A commit whose trailer names one checkpoint of one chat was made by that chat."""
    chats_at = defaultdict(set)
    for copy in copies:
        chats_at[copy.checkpoint].add(copy.chat)
    subjects = set()
    log = clone.git("log", "--all", "--no-merges", "--grep=Entire-Checkpoint", "--format=%at%x01%s%x01%b%x00")
    for entry in log.split("\0")[:-1]:
        time, subject, body = entry.split("\1", 2)
        checkpoints = re.findall(r"Entire-Checkpoint: (\w+)", body)
        if len(checkpoints) != 1 or len(chats_at[checkpoints[0]]) != 1:
            continue
        (chat,) = chats_at[checkpoints[0]]
        is_searchable = len(subject.split()) > 2
        if chat in chats and is_searchable and subject not in subjects:
            subjects.add(subject)
            yield scrubbed(Event(Kind.COMMIT, subject, chat, int(time)), checkout="")
