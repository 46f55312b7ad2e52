"""A turn's answer. No hook brings it, and the events file gets it about 0.1 s after the stop hook starts."""

import os
import time
from collections.abc import Iterator, Mapping
from typing import Any

from memory_bank.hosts.copilot import folders, tails
from memory_bank.hosts.payloads import mapping, string

_PAUSES = (0.02, 0.03, 0.05, 0.05, 0.1, 0.25, 0.5, 1)


def in_row(row: Mapping[str, Any]) -> str:
    """The main agent's words, unless they only lead up to a tool call."""
    data = mapping(row.get("data"))
    if is_subagents(row):
        return ""
    if row.get("type") == "session.task_complete":  # how autopilot ends
        return string(data, "summary").strip()
    if row.get("type") != "assistant.message":
        return ""
    if data.get("toolRequests") or data.get("phase") == "commentary":
        return ""
    return string(data, "content").strip()


def is_subagents(row: Mapping[str, Any]) -> bool:
    return bool(row.get("agentId") or mapping(row.get("data")).get("parentToolCallId"))


def of_ending_turn(path: str, chat_id: str) -> str:
    answer = _if_written(path, chat_id)
    if os.path.basename(path) != folders.EVENTS_FILE or not os.path.isdir(os.path.dirname(path)):
        return answer or ""  # not a running Copilot CLI's, so nothing more will come
    for pause in _PAUSES:
        if answer is not None:
            break
        time.sleep(pause)
        answer = _if_written(path, chat_id)
    return answer or ""


def _if_written(path: str, chat_id: str) -> str | None:
    """None until the file shows the stop hook that is running: before that, its last answer is an earlier turn's."""
    rows = _last_rows_first(path)
    ended = set()
    for row in rows:
        data = mapping(row.get("data"))
        if row.get("type") == "hook.end":
            ended.add(string(data, "hookInvocationId"))
        elif _starts_stop_hook(row, chat_id):
            return None if string(data, "hookInvocationId") in ended else _last_answer(rows, chat_id)
    return None


def _starts_stop_hook(row: Mapping[str, Any], chat_id: str) -> bool:
    data = mapping(row.get("data"))
    if row.get("type") != "hook.start" or data.get("hookType") != "agentStop":
        return False
    return mapping(data.get("input")).get("sessionId") == chat_id


def _last_answer(rows: Iterator[Mapping[str, Any]], chat_id: str) -> str:
    for row in rows:
        if answer := in_row(row):
            return answer
        is_prompt = row.get("type") == "user.message" and not is_subagents(row)
        if is_prompt or _starts_stop_hook(row, chat_id):
            break
    return ""


def _last_rows_first(path: str) -> Iterator[Mapping[str, Any]]:
    return map(mapping, reversed(tails.read(path).split("\n")))
