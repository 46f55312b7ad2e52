"""Editing hosts' hook files, which all have a "hooks" object with a list for each event.

In Claude Code's shape the list holds groups of entries, and in Cursor's it holds the entries themselves. Ours are known
by their command, since Claude Code strips tags. Codex ties its trust to an entry's position, so ours go after the
user's and are updated where they stand.
"""

import json
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, Self

import pydantic

from memory_bank import files, hosts
from memory_bank.config_edits.documents import Document
from memory_bank.config_edits.steps import Change, EditRecord
from memory_bank.errors import MemoryBankError
from memory_bank.events import EVENT_NAMES
from memory_bank.hosts.base import sequence, string
from memory_bank.text import host_formats

Hook = dict[str, Any]  # "command", and the event's options from `adapters/HOST/hooks.json`
# Windows has no link to Python in the bundle, so there an entry is known by these two together.
_WINDOWS_MARKS = ("/skills/memory-bank/hooks/", "__file__=sys.argv.pop(1)")
_FIXES = {
    "extra_forbidden": "{host} ignores a file with this key; remove it",
    "list_type": "this should be a list; wrap it in [ ]",
    "missing": 'each entry should be {"hooks": [{"type": "command", "command": ...}]}; correct it',
}


def read(path: str) -> Document:
    return Document(files.read_exact(path), path)


def event_lists(document: Document) -> dict[str, list[Any]]:
    """Return the list of each event that has one."""
    hooks = document.get(["hooks"])
    if not isinstance(hooks, dict):
        return {}
    return {event: entries for event, entries in hooks.items() if isinstance(entries, list)}


def restore_displaced(document: Document, record: EditRecord) -> None:
    """Restore the entries that installing displaced."""
    for event, entry in record.displaced:
        if entry not in (document.get(["hooks", event]) or []):
            document.append(["hooks", event], entry)


def is_our_entry(entry: object) -> bool:
    """Return True if an entry of a hooks file runs our bundle."""
    if not isinstance(entry, dict):
        return False
    command = " ".join([_command_of(entry), *map(str, sequence(entry.get("args")))]).replace("\\", "/")
    return hosts.COMMAND_MARK in command or all(mark in command for mark in _WINDOWS_MARKS)


def _command_of(entry: Hook) -> str:
    return string(entry, "command", "bash", "powershell")  # the last two are Copilot's


class _Group(pydantic.BaseModel, strict=True):
    hooks: list[dict[str, Any]]


class GroupsFile(pydantic.BaseModel, strict=True):
    hooks: dict[str, list[_Group]] = {}


class Position(NamedTuple):
    group: int
    handler: int


def check_groups(document: Document, schema: type[GroupsFile], host: str) -> None:
    """Raise an error that names the place and the fix, if the file is not in Claude Code's shape."""
    try:
        schema.model_validate(document.data)
    except pydantic.ValidationError as errors:
        error = errors.errors()[0]
        fix = _FIXES.get(error["type"], "this should be an object; correct it").replace("{host}", host)
        raise MemoryBankError(f"{document.where(error['loc'])}: {fix}") from None


def group_positions(document: Document) -> dict[str, list[Position]]:
    """Return where our entries are in a file of Claude Code's shape, for each event that has a list."""
    return {event: _positions_in(groups) for event, groups in event_lists(document).items()}


def _positions_in(groups: list[Any]) -> list[Position]:
    found = []
    for number, group in enumerate(groups):
        if not isinstance(group, dict) or not isinstance(group.get("hooks"), list):
            continue
        for place, handler in enumerate(group["hooks"]):
            if is_our_entry(handler):
                found.append(Position(number, place))
    return found


def commands_in_groups(path: str) -> dict[str, str]:
    """Return our commands in a file of Claude Code's shape, by the host's name for the event."""
    document = read(path)
    commands = {}
    for event, ours in group_positions(document).items():
        for group, handler in ours:
            commands[event] = _command_line(document.get(["hooks", event, group, "hooks", handler]))
    return commands


def _command_line(hook: Hook) -> str:
    if isinstance(hook.get("args"), list):  # as we write it on Windows
        return host_formats.powershell_call([_command_of(hook), *map(str, hook["args"])])
    return _command_of(hook).removesuffix(hosts.QUIET_ENDING)  # or `mb doctor` would not see a hook fail


def _drop_from_groups(document: Document, event: str, unwanted: list[Position]) -> None:
    for group, handler in reversed(unwanted):
        if len(document.get(["hooks", event, group, "hooks"])) == 1:
            document.remove(["hooks", event, group])
        else:
            document.remove(["hooks", event, group, "hooks", handler])


def put_in_groups(
    document: Document,
    hooks: Mapping[str, Hook],
    group_fields: Mapping[str, str],
    native_names: Mapping[str, str],
) -> Change:
    """Leave one entry of ours for each of these entrypoints. `group_fields` go into each group that we add."""
    wanted = {native_names[event]: {"type": "command", **hook} for event, hook in hooks.items()}
    by_event = group_positions(document)
    found = [event for event, ours in by_event.items() if not ours]
    if "hooks" in document.data and not any(by_event.values()):
        found.append("hooks")
    for event, ours in by_event.items():
        if event in wanted:
            _drop_from_groups(document, event, ours[1:])
        elif ours:
            _drop_from_groups(document, event, ours)
            document.prune(["hooks", event])
    for event, hook in wanted.items():
        if by_event.get(event):
            group, handler = by_event[event][0]
            document.set(["hooks", event, group, "hooks", handler], hook)
        else:
            document.append(["hooks", event], {**group_fields, "hooks": [hook]})
    return Change(document.text, f"{len(wanted)} hooks", found=tuple(found))


def take_out_of_groups(path: str, text: str, record: EditRecord) -> str:
    """Return a file of Claude Code's shape without our entries, and without the lists that we added."""
    if "memory-bank" not in text:
        return text
    document = Document(text, path)
    by_event = {event: ours for event, ours in group_positions(document).items() if ours}
    if not by_event:
        return text
    for event, ours in by_event.items():
        _drop_from_groups(document, event, ours)
        if event not in record.found:
            document.prune(["hooks", event])
    if "hooks" not in record.found:
        document.prune(["hooks"])
    return document.text


def commands_in_lists(path: str) -> dict[str, str]:
    """Return our commands in a file of Cursor's shape, by the host's name for the event."""
    commands = {}
    for event, entries in event_lists(read(path)).items():
        for entry in filter(is_our_entry, entries):
            commands[event] = _command_of(entry)
    return commands


def _our_positions(entries: list[Any]) -> list[int]:
    return [index for index, entry in enumerate(entries) if is_our_entry(entry)]


def _drop_from_list(document: Document, event: str, positions: list[int], *, keep_list: bool) -> None:
    for index in sorted(positions, reverse=True):
        document.remove(["hooks", event, index])
    if positions and not document.get(["hooks", event]) and not keep_list:
        document.remove(["hooks", event])


def put_in_lists(
    document: Document, wanted: Mapping[str, Hook], displaces: Callable[[object], bool] = lambda _: False
) -> Change:
    """Leave one entry of ours for each wanted event, and set aside the entries that `displaces` picks."""
    if document.get(["version"]) is None:
        document.set(["version"], 1)
    found = []
    displaced = []
    for event, entries in event_lists(document).items():
        ours = _our_positions(entries)
        if not ours:
            found.append(event)
        rivals = [index for index, entry in enumerate(entries) if displaces(entry)]
        displaced += [[event, entries[index]] for index in rivals]
        surplus = ours[1:] if event in wanted else ours
        _drop_from_list(document, event, surplus + rivals, keep_list=event in wanted)
    for event, hook in wanted.items():
        _set_entry(document, event, hook)
    return Change(document.text, f"{len(wanted)} hooks", tuple(displaced), tuple(found))


def _set_entry(document: Document, event: str, hook: Hook) -> None:
    ours = _our_positions(document.get(["hooks", event]) or [])
    if ours:
        document.set(["hooks", event, ours[0]], hook)
    else:
        document.append(["hooks", event], hook)


def take_out_of_lists(document: Document, record: EditRecord) -> None:
    """Remove our entries from a file in Cursor's shape, and restore those that they displaced."""
    for event, entries in event_lists(document).items():
        _drop_from_list(document, event, _our_positions(entries), keep_list=event in record.found)
    restore_displaced(document, record)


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
