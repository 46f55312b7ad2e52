"""Translation between each host's payloads and our events. A host is a module that fits `Host`."""

import sys
from collections.abc import Mapping
from typing import Any, Protocol, cast

from memory_bank.events import Event, Reply

_MODULES = {"cursor": "cursor"}


class Host(Protocol):
    def parse(self, name: str, payload: Mapping[str, Any]) -> list[Event]:
        """The events in a payload that reached the entrypoint `name`."""

    def render(self, name: str, reply: Reply) -> dict[str, Any]:
        """The reply, in no more keys than the host honours for this event."""

    def carries_context(self, name: str) -> bool:
        """Whether context in a reply to this event can reach the model."""


def for_payload(agent: str, payload: Mapping[str, Any]) -> Host:
    module = f"{__name__}.{_MODULES.get(agent, 'cursor')}"
    __import__(module)  # importlib would cost every hook another import
    return cast(Host, sys.modules[module])
