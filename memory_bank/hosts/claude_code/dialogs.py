"""What the user said in Claude Code's dialogs: answers to its questions, and reasons for refusing a tool or plan."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from memory_bank.capture.entries import Entry
from memory_bank.hosts.claude_format.events import output_of
from memory_bank.hosts.payloads import content_blocks, mapping, sequence, string

_REFUSALS = ("The user doesn't want to", "Permission for this tool use was denied")
_BEFORE_REASON = "user said:"
_AFTER_REASON = "\n\nNote: The user's next message"
_LONGEST_REFUSAL = 400  # characters of Claude Code's own, before the reason
_RECOMMENDED = "(Recommended)"  # ends the label of the option that the agent favours
_SIGNS = (_BEFORE_REASON.encode(), b'"answers"')
_MOST_BYTES = 32 * 1024 * 1024


def since(path: str, start: int) -> tuple[list[Entry], int]:
    """The replies in a transcript's whole lines from byte `start` on, and where those lines end."""
    if not os.path.isfile(path):
        return [], start
    try:
        with open(path, "rb") as file:
            size = file.seek(0, os.SEEK_END)
            if size < start:  # it was written anew
                start = 0
            start = file.seek(max(start, size - _MOST_BYTES))
            data = file.read(size - start)
    except OSError:
        return [], start
    data = data[: data.rfind(b"\n") + 1]
    found = []
    for row in _rows_with_signs(data):
        for block in content_blocks(row):
            found += in_result(row, block)
    return found, start + len(data)


def _rows_with_signs(data: bytes) -> Iterator[Mapping[str, Any]]:
    """Few rows hold a reply, so the others are not parsed."""
    if not any(sign in data for sign in _SIGNS):
        return
    for line in data.split(b"\n"):
        if any(sign in line for sign in _SIGNS):
            yield mapping(line.decode("utf-8-sig", errors="replace"))


def in_result(row: Mapping[str, Any], block: Mapping[str, Any]) -> list[Entry]:
    """The replies in one block of a transcript's row."""
    if row.get("type") != "user" or block.get("type") != "tool_result":
        return []
    call_id = string(block, "tool_use_id")
    result = row.get("toolUseResult")
    found = answers(result, call_id) if isinstance(result, dict) else []  # a tool's own output is text, even if JSON
    if block.get("is_error") and (reason := _reason(output_of(block.get("content")))):
        found = [Entry("reply", reason, id=call_id)]
    if not found:
        return []
    from memory_bank.hosts.imported import moment

    return [reply._replace(time=moment(row.get("timestamp"))) for reply in found]


def _reason(error: str) -> str:
    """A failing tool may print the same words, but not at the very start."""
    if not error.startswith(_REFUSALS) or _BEFORE_REASON not in error[:_LONGEST_REFUSAL]:
        return ""
    return error.partition(_BEFORE_REASON)[2].partition(_AFTER_REASON)[0].strip()


def answers(result: Mapping[str, Any], call_id: str) -> list[Entry]:
    """What was picked and what was typed in answer to AskUserQuestion, from its result."""
    found = []
    for asked in map(mapping, sequence(result.get("questions"))):
        question = string(asked, "question")
        labels = [string(mapping(option), "label") for option in sequence(asked.get("options"))]
        picked, answer = _picked_and_typed(mapping(result.get("answers")).get(question), labels)
        notes = string(mapping(mapping(result.get("annotations")).get(question)), "notes").strip()
        if picked:
            found.append(Entry("choice", picked, question, id=call_id))
        found += [Entry("reply", said, question, id=call_id) for said in dict.fromkeys((answer, notes)) if said]
    return found


def _picked_and_typed(answer: object, labels: list[str]) -> tuple[str, str]:
    """Several choices come as a list, or joined by commas."""
    parts = [part.strip() for part in sequence(answer) or [answer] if isinstance(part, str)]
    whole = ", ".join(parts)
    rest = f", {whole}, "
    picked = []
    for label in sorted(map(str.strip, labels), key=len, reverse=True):
        if f", {label}, " in rest:
            picked.append(label)
            rest = rest.replace(f", {label}, ", ", ", 1)
    rest = rest.removeprefix(", ").removesuffix(", ")
    if rest.endswith(_RECOMMENDED):
        return whole, ""
    return ", ".join(sorted(picked, key=whole.find)), rest
