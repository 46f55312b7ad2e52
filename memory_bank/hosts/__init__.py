"""Translation between each host's payloads and our events. A host is a module that fits `Host`."""

import sys
from collections.abc import Mapping
from typing import Any, Protocol, cast

from memory_bank.events import Event, Reply

_MODULES = {"cursor": "cursor", "claude-code": "claude_code", "codex": "codex"}


class Host(Protocol):
    NAME: str
    KEEPS_START_CONTEXT: bool  # what a chat is told at its start surely arrives, and is still there on resuming

    def parse(self, name: str, payload: Mapping[str, Any]) -> list[Event]:
        """The events in a payload that reached the entrypoint `name`."""

    def implied(self, event: Event) -> list[Event]:
        """The same happening under names that this host has no hook for. Only the user's handlers get these."""

    def render(self, name: str, reply: Reply) -> dict[str, Any]:
        """The reply, in no more keys than the host honours for this event."""

    def carries_context(self, name: str) -> bool:
        """Whether context in a reply to this event can reach the model."""


def for_payload(agent: str, payload: Mapping[str, Any]) -> Host:
    """Cursor runs Claude Code's entries too, and sends them its own payload."""
    if agent != "cursor" and ("cursor_version" in payload or "workspace_roots" in payload):
        return _load("cursor_via_claude")
    return _load(_MODULES.get(agent, "cursor"))


def _load(name: str) -> Host:
    module = f"{__name__}.{name}"
    __import__(module)  # importlib would cost every hook another import
    return cast(Host, sys.modules[module])
