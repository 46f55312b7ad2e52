"""Wiring Gemini CLI. One file holds its hooks, its MCP servers and all its other settings."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pydantic

from memory_bank.config_edits.json_edit import Document
from memory_bank.config_edits.steps import Change, Edit, Step
from memory_bank.hosts import hook_files, wiring
from memory_bank.hosts.claude_format import install as shared
from memory_bank.hosts.gemini.events import NAME, NATIVE_NAMES
from memory_bank.hosts.payloads import sequence
from memory_bank.hosts.protocol import Hook, McpConfig
from memory_bank.text import powershell

TITLE = "Gemini CLI"

_HOOK_NAME = "memory-bank"  # Gemini CLI shows it while a hook runs, and `/hooks disable` takes it
_SWITCHES = ("enabled", "disabled", "notifications")  # earlier releases keep these among the events

wired = shared.wired


class _Settings(shared.Settings):
    @pydantic.field_validator("hooks", mode="before")
    @classmethod
    def _without_switches(cls, hooks: Any) -> Any:
        if not isinstance(hooks, dict):
            return hooks
        return {key: value for key, value in hooks.items() if key not in _SWITCHES}


def hooks_step(path: str, hooks: Mapping[str, Hook]) -> Edit:
    named = {event: {"name": _HOOK_NAME, **hook} for event, hook in hooks.items()}
    return Edit("hooks", path, partial(_put_in, named), shared.take_out)


def _put_in(hooks: Mapping[str, Hook], path: str, text: str) -> Change:
    document = Document(text, path)
    shared.check(document, _Settings, TITLE)
    return shared.put_in(document, hooks, {}, NATIVE_NAMES)


def windows_entry(words: Sequence[str]) -> Hook:
    return {"command": powershell.call(words)}


def mcp_config() -> McpConfig:
    return McpConfig(wiring.user_file(NAME))


def takeover_steps() -> list[Step]:
    return []


def project_steps(project: str) -> list[Step]:
    return []


def leftovers(project: str) -> list[str]:
    return []


def advice() -> list[str]:
    path = wiring.user_file(NAME)
    notes = []
    settings = hook_files.read(path)
    if settings.get(["hooksConfig", "enabled"]) is False:
        notes.append(f"hooksConfig.enabled in {path} keeps our hooks from running; remove it")
    if _HOOK_NAME in sequence(settings.get(["hooksConfig", "disabled"])):
        notes.append(f"our hooks are disabled in {path}; start gemini and type /hooks enable {_HOOK_NAME}")
    return notes
