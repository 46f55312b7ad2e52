"""Telling Copilot CLI's payloads from VS Code's, and both from Claude Code's, whose entries they run."""

import os
from collections.abc import Mapping
from typing import Any

from memory_bank.hosts.copilot import folders
from memory_bank.hosts.payloads import string


def reader(payload: Mapping[str, Any]) -> str:
    transcript = string(payload, "transcript_path")
    # Claude Code sends none of the keys that lead here, but a later release might.
    is_claude_codes_transcript = os.path.basename(os.path.dirname(os.path.dirname(transcript))) == "projects"
    if is_claude_codes_transcript or "prompt_id" in payload:
        return ""
    if "hookEventName" in payload or "tool_use_id" in payload:
        return "vs_code"
    if "hook_event_name" in payload and os.path.basename(transcript) not in ("", folders.EVENTS_FILE):
        return "vs_code"
    return "events"
