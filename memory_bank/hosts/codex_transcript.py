"""Codex's rollout files: where they are, and the chat in one."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from memory_bank import places
from memory_bank.capture import prompts
from memory_bank.capture.entries import Entry
from memory_bank.hosts.imported import Imported, moment
from memory_bank.hosts.jsonl import Rows
from memory_bank.hosts.payloads import mapping, sequence, string

NAME = "codex"
_EXIT_CODE = re.compile(r'(?:exited with code |Exit code: |"exit_code": ?)(-?\d{1,5})')


def candidates(project: str) -> list[str]:
    """All projects' files lie together, so the caller checks each chat's `cwd`."""
    folder = glob.escape(os.environ.get("CODEX_HOME") or places.agent_dir(NAME))
    return [
        path
        for name in ("sessions", "archived_sessions")
        for path in glob.glob(f"{folder}/{name}/**/*.jsonl", recursive=True)
    ]


def chats(rows: Rows) -> Iterator[Imported]:
    first = next((row for row in islice(Rows(rows.path), 5) if row.get("type") == "session_meta"), {})
    meta = mapping(first.get("payload"))
    chat_id = string(meta, "id") or os.path.basename(rows.path).removesuffix(".jsonl")
    started = moment(meta.get("timestamp") or first.get("timestamp"))
    cwd = string(meta, "cwd")
    yield Imported(chat_id, NAME, _entries(rows, cwd), started, string(mapping(meta.get("git")), "branch"), cwd)


def _entries(rows: Rows, cwd: str) -> Iterator[Entry]:
    calls: dict[str, Mapping[str, Any]] = {}
    for row in rows:
        item, when = mapping(row.get("payload")), moment(row.get("timestamp"))
        kind = string(item, "type") if row.get("type") == "response_item" else ""
        if kind == "message" and item.get("role") in ("user", "assistant"):
            texts = (string(mapping(block), "text").strip() for block in sequence(item.get("content")))
            said = "\n".join(text for text in texts if prompts.typed(text))
            yield Entry("prompt" if item["role"] == "user" else "answer", said, time=when)
        elif kind in ("function_call", "custom_tool_call"):
            calls[string(item, "call_id")] = item
        elif kind.endswith("_output") and (call := calls.pop(string(item, "call_id"), None)):
            yield from (entry._replace(time=when) for entry in _finished(call, string(item, "output"), cwd))


def _finished(call: Mapping[str, Any], output: str, cwd: str) -> Iterator[Entry]:
    code = _EXIT_CODE.search(output[:400]) or _EXIT_CODE.search(output[-200:])
    outcome = "ran" if code is None else "passed" if int(code[1]) == 0 else "failed"
    if call.get("name") == "apply_patch":
        patch = "" if outcome == "failed" or "verification failed" in output[:200] else string(call, "input")
        for action, path in re.findall(r"(?m)^\*\*\* (Add File|Update File|Delete File|Move to): (.+)$", patch):
            yield Entry("delete" if action == "Delete File" else "edit", os.path.join(cwd, path.strip()))
        return
    arguments = mapping(call.get("arguments"))
    words = [word for word in sequence(arguments.get("command")) if isinstance(word, str)]
    if command := string(arguments, "cmd", "command") or " ".join(
        words[2:] if words[1:2] in (["-lc"], ["-c"]) else words
    ):
        yield Entry(outcome, command, output.partition("Output:\n")[2] or output)
