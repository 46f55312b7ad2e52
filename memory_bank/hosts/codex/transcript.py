"""Codex's rollout files: where they are, and the chat in one."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Literal

from memory_bank import places
from memory_bank.capture import prompts
from memory_bank.capture.entries import Entry
from memory_bank.hosts.codex.events import FOLDER_VARIABLE, NAME
from memory_bank.hosts.imported import Imported, moment
from memory_bank.hosts.jsonl import Rows
from memory_bank.hosts.payloads import mapping, sequence, string
from memory_bank.text import patch

OTHER_SUFFIXES: tuple[str, ...] = ()
_EXIT_CODE = re.compile(r'(?:exited with code |Exit code: |"exit_code": ?)(-?\d{1,5})')


def folders() -> list[str]:
    home = os.environ.get(FOLDER_VARIABLE) or places.agent_dir(NAME)
    return [os.path.join(home, name) for name in ("sessions", "archived_sessions")]


def find(roots: Sequence[str]) -> list[str]:
    """All projects' files lie together, so each chat's `cwd` decides."""
    candidates = []
    for folder in folders():
        candidates += glob.glob(f"{glob.escape(folder)}/**/*.jsonl", recursive=True)
    return [path for path in candidates if next(chats(Rows(path))).ran_in(roots)]


def recognises(row: Mapping[str, Any]) -> bool:
    return "payload" in row


def chats(rows: Rows) -> Iterator[Imported]:
    first = next((row for row in islice(Rows(rows.path), 5) if row.get("type") == "session_meta"), {})
    meta = mapping(first.get("payload"))
    cwd = string(meta, "cwd")
    yield Imported(
        id=string(meta, "id") or os.path.basename(rows.path).removesuffix(".jsonl"),
        host=NAME,
        entries=_entries(rows, cwd),
        started=moment(meta.get("timestamp") or first.get("timestamp")),
        branch=string(mapping(meta.get("git")), "branch"),
        cwd=cwd,
        is_subagent="subagent" in mapping(meta.get("source")),
    )


def _entries(rows: Rows, cwd: str) -> Iterator[Entry]:
    calls: dict[str, Mapping[str, Any]] = {}
    for row in rows:
        if row.get("type") != "response_item":
            continue
        item = mapping(row.get("payload"))
        kind = string(item, "type")
        call_id = string(item, "call_id")
        when = moment(row.get("timestamp"))
        if kind == "message" and item.get("role") in ("user", "assistant"):
            yield _message(item)._replace(time=when)
        elif kind in ("function_call", "custom_tool_call"):
            calls[call_id] = item
        elif kind.endswith("_output") and call_id in calls:
            for entry in _finished(calls.pop(call_id), string(item, "output"), cwd):
                yield entry._replace(time=when)


def _message(item: Mapping[str, Any]) -> Entry:
    texts = [string(mapping(block), "text").strip() for block in sequence(item.get("content"))]
    said = "\n".join(filter(prompts.typed, texts))
    return Entry("prompt" if item["role"] == "user" else "answer", said)


def _finished(call: Mapping[str, Any], output: str, cwd: str) -> Iterator[Entry]:
    outcome = _outcome(output)
    if call.get("name") == "apply_patch":
        if outcome != "failed" and "verification failed" not in output[:200]:
            yield from _edits(string(call, "input"), cwd)
    elif command := _command(mapping(call.get("arguments"))):
        yield Entry(outcome, command, output.partition("Output:\n")[2] or output)


def _outcome(output: str) -> Literal["passed", "failed", "ran"]:
    code = _EXIT_CODE.search(output[:400]) or _EXIT_CODE.search(output[-200:])
    if code is None:
        return "ran"
    return "passed" if int(code[1]) == 0 else "failed"


def _edits(source: str, cwd: str) -> Iterator[Entry]:
    for change in patch.parse(source):
        for path in patch.deleted_paths([change]):
            yield Entry("delete", os.path.join(cwd, path))
        for path in patch.written_paths([change]):
            yield Entry("edit", os.path.join(cwd, path))


def _command(arguments: Mapping[str, Any]) -> str:
    """Given as text, or as words such as `["bash", "-lc", "make test"]`."""
    if command := string(arguments, "cmd", "command"):
        return command
    words = [word for word in sequence(arguments.get("command")) if isinstance(word, str)]
    if len(words) > 1 and words[1] in ("-lc", "-c"):
        words = words[2:]
    return " ".join(words)
