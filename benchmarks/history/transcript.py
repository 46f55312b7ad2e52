"""Reads events out of one Claude Code transcript."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from benchmarks.history.events import Event, Kind

Json = dict[str, Any]

# Claude Code files these under the user's name, but nobody typed them.
NOT_TYPED = (
    "<command-",
    "<local-command",
    "<bash-",
    "[Request interrupted",
    "<task-notification",
    "<teammate-",
    "Caveat:",
)
FILE_TOOLS = {"Read": Kind.READ, "Edit": Kind.EDIT, "Write": Kind.EDIT, "MultiEdit": Kind.EDIT}
USER_SAID = "the user said:"
DIALOG_LENGTH = 3000
OUTPUT_END_LENGTH = 6000


class Message(NamedTuple):
    """One row of the user's, the agent's or a subagent's."""

    row: Json
    time: float
    branch: str
    cwd: str
    subagent: str

    def blocks(self) -> list[Json]:
        body = self.row.get("message") or {}
        content = body.get("content") or []
        if isinstance(content, str):
            return [{"type": "text", "text": content}]
        return list(content)

    def said(self) -> str:
        """Its words in the main conversation, without what the editor or Claude Code attached."""
        if self.subagent or self.row.get("isMeta") or self.row.get("isSidechain"):
            return ""
        texts = [block.get("text", "") for block in self.blocks() if block.get("type") == "text"]
        own = [text for text in texts if not text.startswith(("<ide_", "<system-reminder"))]
        return "\n".join(own).strip()

    def stamp(self, event: Event) -> Event:
        return event._replace(time=self.time, branch=self.branch, subagent=self.subagent)


def read_events(transcript: str, seen: set[str | None]) -> Iterator[Event]:
    """Skips the rows whose ids are in `seen`, and adds the rest: a resumed chat repeats its parent's rows."""
    calls: dict[str, Json] = {}
    answer = None  # held back, since only the last words of a turn are its answer
    for message in _messages(transcript, seen):
        yield from _tool_events(message, calls)
        calls_a_tool = any(block.get("type") == "tool_use" for block in message.blocks())
        if calls_a_tool and not message.subagent:
            answer = None
        text = message.said()
        if not text:
            continue
        if message.row["type"] == "assistant":
            answer = message.stamp(Event(Kind.ANSWER, text))
            continue
        if answer:
            yield answer
            answer = None
        if event := _user_event(message, text):
            yield message.stamp(event)
    if answer:
        yield answer


def _rows(transcript: str) -> Iterator[Json]:
    for line in transcript.split("\n"):
        if not line.startswith("{"):
            continue
        try:
            yield json.loads(line)
        except ValueError:  # cut off while it was being written
            continue


def _unwrapped(row: Json) -> tuple[Json, str]:
    """The row itself, or the one that a subagent's progress report holds and that subagent's id."""
    if row.get("type") == "progress":
        progress = row.get("data") or {}
        if progress.get("type") == "agent_progress":
            return progress.get("message") or {}, progress.get("agentId") or "sub"
    return row, ""


def _messages(transcript: str, seen: set[str | None]) -> Iterator[Message]:
    branch = ""
    for outer in _rows(transcript):
        row, subagent = _unwrapped(outer)
        if row.get("type") not in ("user", "assistant") or not outer.get("timestamp"):
            continue
        if not subagent and row.get("uuid") in seen:
            continue
        seen.add(row.get("uuid"))
        branch = outer.get("gitBranch") or branch
        time = datetime.fromisoformat(outer["timestamp"]).timestamp()
        yield Message(row, time, branch, outer.get("cwd", ""), subagent)


def _user_event(message: Message, text: str) -> Event | None:
    if message.row.get("isCompactSummary") or text.startswith("This session is being continued from"):
        return Event(Kind.COMPACT, "")
    if text.startswith("<command-message>"):
        return _slash_command(text)
    if text.startswith(NOT_TYPED):
        return None
    return Event(Kind.PROMPT, text)


def _slash_command(text: str) -> Event | None:
    name = re.search("<command-name>(.*?)</command-name>", text, re.DOTALL)
    if not name:
        return None
    typed = name[1]
    if arguments := re.search("<command-args>(.*?)</command-args>", text, re.DOTALL):
        typed += " " + arguments[1]
    return Event(Kind.PROMPT, typed.strip())


def _tool_events(message: Message, calls: dict[str, Json]) -> Iterator[Event]:
    """A call waits in `calls` until its result comes."""
    for block in message.blocks():
        if block.get("type") == "tool_use":
            calls[block["id"]] = block
        elif block.get("type") == "tool_result" and block.get("tool_use_id") in calls:
            call = calls.pop(block["tool_use_id"])
            if event := _tool_event(message, call, block):
                yield message.stamp(event)


def _tool_event(message: Message, call: Json, result: Json) -> Event | None:
    tool = call["name"]
    arguments = call.get("input") or {}
    output = _output(result)
    failed = bool(result.get("is_error"))
    if failed and USER_SAID in output[:400] and not message.subagent:
        reason = output.partition(USER_SAID)[2].strip()
        return Event(Kind.DIALOG, reason[:DIALOG_LENGTH])
    # A command that was refused or blocked has no exit code.
    if tool == "Bash" and (not failed or output.startswith(("Exit code", "Error: Exit code"))):
        succeeded: bool | None = not failed
        if arguments.get("run_in_background") or "[Request interrupted" in output:
            succeeded = None
        command = arguments.get("command", "")
        return Event(Kind.SHELL, command, succeeded=succeeded, output=_both_ends(output), cwd=message.cwd)
    if failed:
        return None
    if tool == "AskUserQuestion":
        return Event(Kind.DIALOG, output[:DIALOG_LENGTH], is_question=True)
    if tool in FILE_TOOLS:
        return Event(FILE_TOOLS[tool], arguments.get("file_path", ""))
    return None


def _output(result: Json) -> str:
    content = result.get("content") or []
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text", "") for block in content if isinstance(block, dict))


def _both_ends(output: str) -> str:
    if len(output) <= 2 * OUTPUT_END_LENGTH:
        return output
    return output[:OUTPUT_END_LENGTH] + "\n…\n" + output[-OUTPUT_END_LENGTH:]
