"""Editing hosts' hook files, which all have a "hooks" object with a list for each event.

In Claude Code's shape the list holds groups of entries, and in Cursor's it holds the entries themselves. Ours are known
by their command, since Claude Code strips tags. Codex ties its trust to an entry's position, so ours go after the
user's and are updated where they stand.
"""

import json
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Literal, Self

import pydantic

from memory_bank import files, hosts
from memory_bank.config_edits.documents import Document
from memory_bank.config_edits.steps import Change, EditRecord
from memory_bank.errors import MemoryBankError
from memory_bank.events import EVENT_NAMES
from memory_bank.hosts.base import sequence, string
from memory_bank.text import host_formats

Hook = dict[str, Any]  # "command", and the event's options from `adapters/HOST/hooks.json`
Place = tuple[Any, ...]  # "hooks", the event and a number; inside a group, also "hooks" and another number
# Copilot denies every tool call whose hook exits with an error, as one whose bundle or Python is gone would.
FAIL_OPEN = " || echo '{}'"
FAIL_OPEN_ON_WINDOWS = "; exit 0"
# Windows has no link to Python in the bundle, so there an entry is known by these two together.
_WINDOWS_MARKS = ("/skills/memory-bank/hooks/", "__file__=sys.argv.pop(1)")
_FIXES = {
    "extra_forbidden": "{host} ignores a file with this key; remove it",
    "list_type": "this should be a list; wrap it in [ ]",
    "missing": 'each entry should be {"hooks": [{"type": "command", "command": ...}]}; correct it',
}


def read(path: str) -> Document:
    return Document(files.read_exact(path), path)


def is_our_entry(entry: object) -> bool:
    """Return True if an entry of a hooks file runs our bundle."""
    if not isinstance(entry, dict):
        return False
    command = " ".join(_words_of(entry)).replace("\\", "/")
    return hosts.COMMAND_MARK in command or all(mark in command for mark in _WINDOWS_MARKS)


def _words_of(entry: Hook) -> list[str]:
    """Return an entry's command, which Copilot names by its shell, and any arguments."""
    return [string(entry, "command", "bash", "powershell"), *map(str, sequence(entry.get("args")))]


class _Group(pydantic.BaseModel, strict=True):
    hooks: list[dict[str, Any]]


class GroupsFile(pydantic.BaseModel, strict=True):
    hooks: dict[str, list[_Group]] = {}


def check_groups(document: Document, schema: type[GroupsFile], host: str) -> None:
    """Raise an error that names the place and the fix, if the file is not in Claude Code's shape."""
    try:
        schema.model_validate(document.data)
    except pydantic.ValidationError as errors:
        error = errors.errors()[0]
        fix = _FIXES.get(error["type"], "this should be an object; correct it").replace("{host}", host)
        raise MemoryBankError(f"{document.where(error['loc'])}: {fix}") from None


def _event_lists(document: Document) -> dict[str, list[Any]]:
    hooks = document.get(["hooks"])
    if not isinstance(hooks, dict):
        return {}
    return {event: items for event, items in hooks.items() if isinstance(items, list)}


def find(document: Document, picks: Callable[[object], bool] = is_our_entry) -> list[Place]:
    """Return where the entries that `picks` accepts are, in a file of either shape."""
    found: list[Place] = []
    for event, items in _event_lists(document).items():
        for number, item in enumerate(items):
            group = sequence(item.get("hooks")) if isinstance(item, dict) else []
            inside = [("hooks", event, number, "hooks", index) for index, entry in enumerate(group) if picks(entry)]
            found += inside
            if not inside and picks(item):
                found.append(("hooks", event, number))
    return found


def commands(path: str) -> dict[str, str]:
    """Return our commands in a file, by the host's name for the event. On Windows each is a line of PowerShell."""
    document = read(path)
    return {place[1]: _command_line(document.get(place)) for place in find(document)}


def _command_line(entry: Hook) -> str:
    words = _words_of(entry)
    if len(words) > 1:  # as we write it for Claude Code on Windows
        return host_formats.powershell_call(words)
    # The endings would hide a broken hook from `mb doctor`.
    return words[0].removesuffix(hosts.QUIET_ENDING).removesuffix(FAIL_OPEN).removesuffix(FAIL_OPEN_ON_WINDOWS)


def remove(document: Document, places: list[Place]) -> tuple[list[Any], ...]:
    """Remove these entries, and any group that has no other. Return each with its event, for `restore_displaced`."""
    removed = []
    for place in reversed(places):
        item = document.get(place[:3])
        if len(place) > 3 and len(item["hooks"]) > 1:
            item["hooks"] = [document.get(place)]
            document.remove(place)
        else:
            document.remove(place[:3])
        removed.append([place[1], item])
    return tuple(reversed(removed))


def restore_displaced(document: Document, record: EditRecord) -> None:
    """Restore the entries that installing displaced."""
    for event, entry in record.displaced:
        if entry not in (document.get(["hooks", event]) or []):
            document.append(["hooks", event], entry)


def put_in(document: Document, wanted: Mapping[str, Hook], group_fields: Mapping[str, str] | None = None) -> Change:
    """Leave one entry of ours for each wanted event. With `group_fields`, a new one gets a group that has those."""
    ours = find(document)
    first = {place[1]: place for place in reversed(ours)}
    found = [event for event in _event_lists(document) if event not in first]
    if "hooks" in document.data and not ours:
        found.append("hooks")
    for event, _ in remove(document, [place for place in ours if place[1] not in wanted or place != first[place[1]]]):
        document.prune(["hooks", event])
    for event, hook in wanted.items():
        if event in first:
            document.set(first[event], hook)
        else:
            document.append(["hooks", event], hook if group_fields is None else {**group_fields, "hooks": [hook]})
    return Change(document.text, f"{len(wanted)} hooks", found=tuple(found))


def take_out(document: Document, record: EditRecord) -> bool:
    """Remove our entries and the lists that we added, and return True if there were any."""
    removed = remove(document, find(document))
    for event, _ in removed:
        if event not in record.found:
            document.prune(["hooks", event])
    return bool(removed)


def escape_for_cursor(json_text: str) -> str:
    """Escape whatever in a string looks like the start of a comment: Cursor strips those even in quotes."""
    return json_text.replace("//", r"\/\/").replace("//", r"/\/").replace("/*", r"/\u002a")


class _CursorHook(pydantic.BaseModel, strict=True):
    type: Literal["command", "prompt"] = "command"
    command: str = ""
    prompt: str = ""
    timeout: float = pydantic.Field(default=60, gt=0)
    matcher: str = ""
    failClosed: bool = False
    loop_limit: int | None = pydantic.Field(default=5, gt=0)

    @pydantic.field_validator("matcher")
    @classmethod
    def _is_regex(cls, matcher: str) -> str:
        # JavaScript accepts these forms and Python does not.
        neutral = re.sub(r"\\.|\[\^?\]", "_", matcher)  # any escape, and the classes [] and [^]
        neutral = re.sub(r"\(\?<(?:[=!]|\w+>)", "(?:", neutral)  # look-behinds and (?<name>…)
        neutral = re.sub(r"\[[^\]]*\]", "_", neutral)  # ranges within a class
        try:
            with warnings.catch_warnings(action="ignore"):
                re.compile("" if matcher == "*" else neutral)
        except re.error as error:
            raise ValueError(f"not a regular expression ({error.msg})") from None
        return matcher

    @pydantic.model_validator(mode="after")
    def _has_action(self) -> Self:
        if not (self.prompt if self.type == "prompt" else self.command):
            raise ValueError(f'each entry needs a "{self.type}" of its own, with no nested "hooks"')
        return self


class _CursorFile(pydantic.BaseModel, strict=True):
    """Cursor's rules for `hooks.json`. For one slip it discards the whole file, other people's hooks too."""

    version: int = pydantic.Field(default=1, ge=1)
    hooks: dict[str, list[_CursorHook]] = {}


def check_for_cursor(document: Document, path: str) -> None:
    """Raise, naming the place and the fix, if Cursor would reject this for anything but a missing version."""
    try:
        parsed = _CursorFile.model_validate(document.data)
    except pydantic.ValidationError as errors:
        error = errors.errors()[0]
        problem = f"{error['msg'].removeprefix('Value error, ')}; correct it"
        if error["type"] == "list_type":
            problem = "this should be a list; wrap it in [ ]"
        raise _cursor_error(document, error["loc"], problem) from None
    for event in parsed.hooks:
        if event not in EVENT_NAMES:
            raise _cursor_error(document, ("hooks", event), f"unknown event; {_fix_for_event(event)}")
    try:
        json.loads(host_formats.strip_json_comments_naively(document.text))
    except json.JSONDecodeError as error:
        raise MemoryBankError(
            rf"{path}, line {error.lineno}: Cursor takes // or /* inside a string for a comment and ignores the whole "
            r"file; write them as \/\/ and /\u002a"
        ) from None


def _cursor_error(document: Document, place: tuple[str | int, ...], problem: str) -> MemoryBankError:
    return MemoryBankError(f"{document.where(place)}: {problem}. Cursor ignores the whole file until then")


def _fix_for_event(event: str) -> str:
    for name in EVENT_NAMES:
        if name.lower() == event.lower():
            return f"rename it to {name}"
    return "remove it"
