"""Cursor runs Claude Code's entries too, and sends them its own payload."""

from collections.abc import Mapping
from typing import Any


def reader(payload: Mapping[str, Any]) -> str:
    return "via_claude"
