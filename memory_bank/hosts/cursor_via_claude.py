"""Cursor, running the entries that we wrote for Claude Code. It imports only eight of its events that way."""

from collections.abc import Mapping
from typing import Any

from memory_bank.events import Event
from memory_bank.hosts import claude_format, cursor, wiring

NAME = cursor.NAME
KEEPS_START_CONTEXT = cursor.KEEPS_START_CONTEXT

carries_context = cursor.carries_context
render = cursor.render


def parse(name: str, payload: Mapping[str, Any]) -> list[Event]:
    [event] = cursor.parse(name, payload)
    if name != "stop" or not event.roots or wiring.is_installed(NAME):
        return [event]
    # No hook brings the answer, so it comes from the transcript.
    from memory_bank.capture import journal
    from memory_bank.hosts import cursor_transcript

    rows = cursor_transcript.read(event.transcript_path, event.roots[0], journal.chat_key(event.chat_id))
    last = [row for row in rows if row.kind in ("prompt", "answer")][-1:]
    return [*(event._replace(name="afterAgentResponse", text=row.text) for row in last if row.kind == "answer"), event]


def implied(event: Event) -> list[Event]:
    return [] if wiring.is_installed(NAME) else claude_format.implied(event)
