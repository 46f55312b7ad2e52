"""The rows of Cursor's transcripts, as entries. Hooks read these too, so older layouts are in `transcript.py`."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from memory_bank import places
from memory_bank.capture.entries import Entry, Kind
from memory_bank.hosts import jsonl
from memory_bank.hosts.cursor import events
from memory_bank.hosts.payloads import content_blocks, mapping, string
from memory_bank.text import dates

_DATA_VARIABLE = "CURSOR_DATA_DIR"
# Transcripts have tool names that hooks never see.
_FILE_TOOLS: dict[str, Kind] = {"ReadFile": "read", "MultiEdit": "edit", "EditNotebook": "edit", "DeleteFile": "delete"}
_FILE_KINDS: dict[str, Kind] = {"read": "read", "write": "edit", "delete": "delete"}


def folders() -> list[str]:
    """The usual one counts too: the variable may be set in a shell and not for the editor."""
    homes = [os.path.expanduser(os.environ.get(_DATA_VARIABLE, "").strip()), places.agent_dir(events.NAME)]
    return list(dict.fromkeys(os.path.abspath(os.path.join(home, "projects")) for home in homes if home))


def slug_of(project: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", project).strip("-")


def folders_of(project: str) -> list[str]:
    return [os.path.join(folder, slug_of(project), "agent-transcripts") for folder in folders()]


def of_chat(given_path: str, project: str, key: str) -> Iterator[Entry]:
    """Many payloads give no path although the file exists."""
    usual = [os.path.join(folder, key, f"{key}.jsonl") for folder in folders_of(project)]
    if path := next(filter(os.path.isfile, [given_path] if given_path else usual), ""):
        yield from entries(jsonl.Rows(path))


def prompt_in(content: str) -> Entry:
    """Return a prompt at its own time, without what Cursor wraps around it."""
    before, tag, rest = content.partition("<user_query>")
    words = (rest.rpartition("</user_query>")[0] or rest) if tag else content.rpartition("</timestamp>")[2]
    return Entry("prompt", words.strip(), time=_time_in(before))


def _time_in(content: str) -> float:
    """Return the time of a stamp such as "Tuesday, Dec 8, 2026, 9:14 AM (UTC+5:30)", or 0."""
    stamp = content.partition("<timestamp>")[2].partition("</timestamp>")[0][:80]
    if not dates.epoch(stamp):
        return 0.0
    moment = datetime.fromtimestamp(dates.epoch(stamp)).replace(hour=0, minute=0)
    if clock := re.search(r"(\d\d?):(\d\d)(?::\d\d)?\s?([AP]M)?", stamp.partition("(")[0]):
        hour = int(clock[1]) % 12 + 12 * (clock[3] == "PM") if clock[3] else int(clock[1])
        moment += timedelta(hours=hour, minutes=int(clock[2]))
    zone = re.search(r"\((?:UTC|GMT)(?:([+-])(\d\d?):?(\d\d)?)?\)", stamp)
    if not zone:
        return moment.timestamp()
    sign, hours, minutes = zone.groups("0")
    offset = int(hours) * 3600 + int(minutes) * 60
    return moment.replace(tzinfo=UTC).timestamp() + (offset if sign == "-" else -offset)


def entries(rows: Iterable[Mapping[str, Any]]) -> Iterator[Entry]:
    """Yield the entries. Where typed prompts stand on lines of their own, one on its tag's line is Cursor's."""
    sets_off_prompts = False
    for row in rows:
        for block in content_blocks(row):
            content = string(block, "text")
            if block.get("type") == "tool_use":
                yield from tool_entries(string(block, "name"), block.get("input"))
            elif row.get("role") == "user":
                is_set_off = "<user_query>\n" in content or "<user_query>\r\n" in content
                sets_off_prompts |= is_set_off
                if is_set_off or not sets_off_prompts or "<user_query>" not in content:
                    yield prompt_in(content)
            elif row.get("role") == "assistant":
                # That mark is where Cursor left the model's reasoning out.
                yield Entry("answer", content.strip().removesuffix("[REDACTED]").strip())


def tool_entries(name: str, given: object) -> Iterator[Entry]:
    arguments = mapping(given)
    kind = events.tool_kind(name)
    if name == "ApplyPatch":
        from memory_bank.hosts import patches

        yield from patches.entries(string(arguments, "patch", "input") or str(given))
    elif kind == "shell":
        yield Entry("ran", string(arguments, "command"))
    elif file_kind := _FILE_TOOLS.get(name) or _FILE_KINDS.get(kind):
        yield Entry(file_kind, string(arguments, "path", "file_path", "target_file", "target_notebook"))
