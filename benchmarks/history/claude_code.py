"""What Claude Code does at an event: the hooks that it fires, and the rows that it adds to the transcript."""

import re
from typing import NamedTuple

from benchmarks.history.events import ROOT, Event, Kind

REFUSAL = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected. "
    "To tell you how to proceed, the user said:\n"
)
QUESTION_AND_ANSWER = re.compile(r'(?s)"(.+?)"="(.*?)"(?=[,.] | user notes|$)')  # "Which colour?"="Blue".


class Delivery(NamedTuple):
    hook: str
    fields: dict[str, object]  # besides those that every hook gets
    tool: str = ""


def deliveries(event: Event, call_id: str, root: str) -> list[Delivery]:
    text = event.text.replace(ROOT, root)
    match event.kind:
        case Kind.START:
            return [Delivery("SessionStart", {"source": "startup"})]
        case Kind.END:
            return [Delivery("SessionEnd", {"reason": "other"})]
        case Kind.COMPACT:
            return [Delivery("PreCompact", {"trigger": "auto"}), Delivery("SessionStart", {"source": "compact"})]
        case Kind.PROMPT:
            return [Delivery("UserPromptSubmit", {"prompt": text})]
        case Kind.ANSWER:
            return [Delivery("Stop", {"last_assistant_message": text})]
        case Kind.READ:
            return [_after_tool("Read", call_id, {"file_path": text})]
        case Kind.EDIT:
            return [_after_tool("Write", call_id, {"file_path": text})]
        case Kind.SHELL:
            return [_after_command(event, call_id, root)]
        case Kind.DIALOG if event.is_question:
            return [_after_tool("AskUserQuestion", call_id, _asked(text), tool_response=_asked(text))]
    return []  # a refusal fires no hook: it is only in the transcript


def transcript_rows(event: Event, call_id: str, root: str) -> list[dict[str, object]]:
    """The rows for what was said. Ordinary tool calls are left out."""
    text = event.text.replace(ROOT, root)
    if event.kind is Kind.PROMPT:
        return [_row("user", {"type": "text", "text": text})]
    if event.kind is Kind.ANSWER:
        return [_row("assistant", {"type": "text", "text": text})]
    if event.kind is not Kind.DIALOG:
        return []
    call: dict[str, object] = {"type": "tool_use", "id": call_id, "input": {}}
    result: dict[str, object] = {"type": "tool_result", "tool_use_id": call_id}
    if event.is_question:
        return [
            _row("assistant", call | {"name": "AskUserQuestion"}),
            _row("user", result | {"content": text, "is_error": False}, toolUseResult=_asked(text)),
        ]
    return [
        _row("assistant", call | {"name": "ExitPlanMode"}),
        _row("user", result | {"content": REFUSAL + text, "is_error": True}, toolUseResult="Error"),
    ]


def _row(role: str, block: dict[str, object], **fields: object) -> dict[str, object]:
    return {"type": role, "message": {"role": role, "content": [block]}, **fields}


def _after_tool(tool: str, call_id: str, arguments: object, hook: str = "PostToolUse", **fields: object) -> Delivery:
    return Delivery(hook, {"tool_name": tool, "tool_input": arguments, "tool_use_id": call_id, **fields}, tool)


def _after_command(event: Event, call_id: str, root: str) -> Delivery:
    arguments = {"command": event.text.replace(ROOT, root)}
    output = event.output.replace(ROOT, root)
    cwd = root
    if event.cwd.startswith(ROOT):
        cwd = event.cwd.replace(ROOT, root)
    if event.succeeded is False:
        return _after_tool("Bash", call_id, arguments, "PostToolUseFailure", error=output or "Exit code 1", cwd=cwd)
    response = {"stdout": output, "stderr": "", "interrupted": False}
    if event.succeeded is None:
        response["backgroundTaskId"] = "b1"
    return _after_tool("Bash", call_id, arguments, tool_response=response, cwd=cwd)


def _asked(text: str) -> dict[str, object]:
    answers = dict(QUESTION_AND_ANSWER.findall(text))
    questions = [{"question": question, "options": []} for question in answers]
    return {"questions": questions, "answers": answers}
