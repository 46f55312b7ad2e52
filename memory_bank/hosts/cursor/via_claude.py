"""Cursor, running the entries that we wrote for Claude Code. It imports only eight of its events that way."""

from collections.abc import Mapping
from typing import Any

from memory_bank.events import Event
from memory_bank.hosts import wiring
from memory_bank.hosts.claude_format import events as claude_events
from memory_bank.hosts.cursor import events

NAME = events.NAME
HOOKS_FILE = events.HOOKS_FILE
CHAT_VARIABLE = events.CHAT_VARIABLE
SHELL_VARIABLE = events.SHELL_VARIABLE
KEEPS_START_CONTEXT = events.KEEPS_START_CONTEXT
KEEPS_PROMPT_CONTEXT = events.KEEPS_PROMPT_CONTEXT
ASKS_USER = events.ASKS_USER
ALSO_RUNS_HOOKS_OF = events.ALSO_RUNS_HOOKS_OF

carries_context = events.carries_context
has_later_gate = events.has_later_gate
unreported = events.unreported
replies = events.replies
unreported_replies = events.unreported_replies
ends_follow_up = events.ends_follow_up
render = events.render


def parse(name: str, payload: Mapping[str, Any]) -> list[Event]:
    [event] = events.parse(name, payload)
    if name != "stop" or not event.roots or wiring.is_installed(NAME):
        return [event]
    # No hook brings the answer, so it comes from the transcript.
    from memory_bank.capture import journal

    entries = unreported(event.transcript_path, event.roots[0], journal.chat_key(event.chat_id))
    messages = [entry for entry in entries if entry.kind in ("prompt", "answer")]
    if not messages or messages[-1].kind != "answer":
        return [event]
    return [event._replace(name="afterAgentResponse", text=messages[-1].text), event]


def implied(event: Event) -> list[Event]:
    if wiring.is_installed(NAME):
        return []
    return claude_events.implied(event)
