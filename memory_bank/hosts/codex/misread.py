"""A rollout as earlier releases read it, so that importing it again can take out what they got wrong.

They kept commentary and whatever a fork replays, and gave each command at its first result, without its folder.
"""

from collections.abc import Iterable, Iterator

from memory_bank.capture.entries import Entry
from memory_bank.hosts import patches
from memory_bank.hosts.codex.rollouts import CALLS, Row
from memory_bank.hosts.imported import moment
from memory_bank.hosts.payloads import mapping, sequence, string

_LEFT_OUT = (
    *("<environment_context>", "<user_instructions>", "# AGENTS.md instructions"),
    *("<turn_aborted>", "<skill>", "<hook_prompt"),
)


def entries(rows: Iterable[Row], cwd: str) -> Iterator[Entry]:
    calls: dict[str, Row] = {}
    for row in rows:
        if row.get("type") != "response_item":
            continue
        item = mapping(row.get("payload"))
        call_id = string(item, "call_id")
        when = moment(row.get("timestamp"))
        if item.get("role") in ("user", "assistant"):
            yield _message(item)._replace(time=when)
        elif item.get("type") in CALLS:
            calls[call_id] = item
        elif call_id in calls:
            yield from (entry._replace(time=when) for entry in _actions(calls.pop(call_id), cwd))


def _message(item: Row) -> Entry:
    texts = [string(mapping(block), "text").strip() for block in sequence(item.get("content"))]
    said = "\n".join(text for text in texts if not text.startswith(_LEFT_OUT))
    return Entry("prompt" if item["role"] == "user" else "answer", said)


def _actions(call: Row, cwd: str) -> list[Entry]:
    if call.get("name") == "apply_patch":
        return patches.entries(string(call, "input"), cwd)
    arguments = mapping(call.get("arguments"))
    words = [word for word in sequence(arguments.get("command")) if isinstance(word, str)]
    if words[1:2] in (["-lc"], ["-c"]):
        words = words[2:]
    return [Entry("ran", string(arguments, "cmd", "command") or " ".join(words))]
