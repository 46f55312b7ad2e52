"""Codex's rollout files as a family: where each is, whose subagent it is, and which of its rows are its own."""

import glob
import json
import os
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from memory_bank import files, places
from memory_bank.capture import prompts
from memory_bank.hosts.codex.events import NAME
from memory_bank.hosts.imported import moment
from memory_bank.hosts.jsonl import Rows
from memory_bank.hosts.payloads import mapping, sequence, string

Row = Mapping[str, Any]
CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_FOLDER_NAMES = ("sessions", "archived_sessions")
_MAX_DEPTH = 16
_OPENING_ROWS = 20
_MOST_NEIGHBOURS = 200


def folders() -> list[str]:
    home = places.agent_dir(NAME)
    return [os.path.join(home, name) for name in _FOLDER_NAMES]


def meta_of(path: str) -> Row:
    """What a rollout says of itself. A fork repeats its parent's after its own."""
    first = next((row for row in islice(Rows(path), 5) if row.get("type") == "session_meta"), {})
    return {"timestamp": first.get("timestamp"), **mapping(first.get("payload"))}


def top_chat(path: str, meta: Row) -> str:
    """The id of the user's chat, under which a subagent or a subagent's subagent ran; "" for any other rollout."""
    top = ""
    for _ in range(_MAX_DEPTH):
        parent = _parent(meta)
        if not parent:
            break
        if string(meta, "session_id") not in ("", string(meta, "id")):
            return string(meta, "session_id")
        top = parent
        parents_file = _file_of(parent, path)
        meta = meta_of(parents_file) if parents_file else {}
    return top


def _parent(meta: Row) -> str:
    spawn = mapping(mapping(mapping(meta.get("source")).get("subagent")).get("thread_spawn"))
    return string(meta, "parent_thread_id") or string(spawn, "parent_thread_id")


def _file_of(thread: str, near: str) -> str:
    """A thread's rollout: in the same tree as another, in Codex's folders, or renamed and lying beside the other."""
    beside = os.path.dirname(os.path.abspath(near))
    trees = [folder for folder in files.ancestors(beside) if os.path.basename(folder) in _FOLDER_NAMES]
    name = f"*{glob.escape(thread)}.jsonl"
    for tree in dict.fromkeys([*trees[:1], *folders()]):
        for pattern in (f"*/*/*/{name}", name):  # by year, month and day, or archived
            if found := glob.glob(f"{glob.escape(tree)}/{pattern}"):
                return found[0]
    named = glob.glob(f"{glob.escape(beside)}/{name}")
    neighbours = glob.glob(f"{glob.escape(beside)}/*.jsonl")[:_MOST_NEIGHBOURS]
    candidates = filter(os.path.isfile, [*named, *neighbours])
    return next((path for path in candidates if meta_of(path).get("id") == thread), "")


def undone_rows(path: str) -> Iterator[Row]:
    """Yield the rows of the turns that were rolled back."""
    undone = _undone(path)
    yield from (row for number, row in enumerate(Rows(path)) if number in undone)


def _surviving(rows: Rows) -> Iterator[Row]:
    undone = _undone(rows.path)
    yield from (row for number, row in enumerate(rows) if number not in undone)


def _undone(path: str) -> set[int]:
    """Return the numbers of the rows that were rolled back."""
    turn_starts: list[int] = []
    undone: set[int] = set()
    for number, row in enumerate(Rows(path)):
        item = mapping(row.get("payload"))
        count = item.get("num_turns")
        if item.get("role") == "user" and _opens_turn(item):
            turn_starts.append(number)
        elif item.get("type") == "thread_rolled_back" and isinstance(count, int) and count > 0:
            undone.update(range(min(turn_starts[-count:], default=number), number))
            del turn_starts[-count:]
    return undone


def _opens_turn(item: Row) -> bool:
    has_image = any(mapping(block).get("type") == "input_image" for block in sequence(item.get("content")))
    return has_image or bool(said(item))


def is_background(path: str) -> bool:
    """Return True if Codex ran this thread for itself, with no user."""
    items = (mapping(row.get("payload")) for row in islice(Rows(path), _OPENING_ROWS))
    for item in (item for item in items if item.get("role") == "user"):
        if said(item):
            return False
        if any(prompts.is_background_task(string(mapping(block), "text")) for block in sequence(item.get("content"))):
            return True
    return False


def own_rows(source: Rows, meta: Row) -> Iterable[Row]:
    """Return the rows that were neither rolled back nor replayed from a parent whose file is still there."""
    rows = _surviving(source)
    first_own = meta.get("subagent_history_start_ordinal")
    if isinstance(first_own, int):
        return (row for row in rows if not isinstance(row.get("ordinal"), int) or row["ordinal"] >= first_own)
    parent = string(meta, "forked_from_id") or _parent(meta)
    if not parent or meta.get("history_base"):  # which points to the parent's rows instead
        return rows
    parents_file = _file_of(parent, source.path)
    if not parents_file or os.path.samefile(parents_file, source.path):
        return rows
    return _after_replay(rows, Rows(parents_file), moment(meta.get("timestamp")))


def _after_replay(rows: Iterator[Row], parents_rows: Iterable[Row], forked_at: float) -> Iterator[Row]:
    times: dict[int | None, deque[float]] = defaultdict(deque)
    for row in parents_rows:
        if (step := _step(row)) is not None:
            times[step].append(moment(row.get("timestamp")))
    for row in rows:
        step = _step(row)
        if step is None:
            continue
        # The parent may have gone on to say the same thing. A replay may be stamped anew.
        if times[step]:
            in_parent = times[step].popleft()
            if not forked_at or in_parent <= forked_at or in_parent == moment(row.get("timestamp")):
                continue
        yield row
        break
    yield from rows


def _step(row: Row) -> int | None:
    """A hash of a message or a tool call that is the same in a replay; None for any other row."""
    item = mapping(row.get("payload"))
    if row.get("type") != "response_item":
        return None
    if item.get("type") in CALLS:
        return hash(json.dumps([item.get(key) for key in ("call_id", "arguments", "input", "action")]))
    words = said(item)
    return hash((item["role"], words)) if words else None


def said(item: Row) -> str:
    """The words of the user or the agent in an item, without all that Codex sends in their names."""
    if item.get("type") != "message" or item.get("role") not in ("user", "assistant"):
        return ""
    texts = [string(mapping(block), "text").strip() for block in sequence(item.get("content"))]
    if item["role"] == "user":
        return "\n".join(filter(None, (prompts.typed(text) for text in texts if not _frames_image(text))))
    return "\n".join(text for text in texts if text and not _is_from_another_agent(text))


def _frames_image(text: str) -> bool:
    return text in ("<image>", "</image>") or (text.startswith("<image name=") and text.endswith(">"))


def _is_from_another_agent(text: str) -> bool:
    return text.startswith("<subagent_notification>") or {"author", "recipient"} <= mapping(text).keys()
