"""Playing Cursor. Sample events are written in its form, so there is nothing to translate."""

from collections.abc import Mapping
from typing import Any

from memory_bank.events import Event
from memory_bank.hosts.payloads import string
from memory_bank.hosts.protocol import Sample

VARIABLE_PREFIX = "CURSOR_"


def sample(event: Event) -> Sample:
    return Sample(event.name, dict(event.payload))


def told(answer: Mapping[str, Any]) -> str:
    return string(answer, "additional_context")
