"""Reading messages of the Agent Client Protocol, and what Cursor's CLI adds to it. Hooks never load this."""

import re
from collections.abc import Awaitable, Callable
from typing import Any

Message = dict[str, Any]
Ask = Callable[[str], Awaitable[str]]  # puts a question to the user, and returns what was typed
DEFAULT_COMMAND = "agent acp"
CURSOR_PROGRAMS = ("agent", "cursor-agent")
CURSOR_LOGIN = "cursor_login"  # an agent that offers this method is Cursor's, whatever a wrapper calls it
CURSOR_PLAN = "cursor/create_plan"
_LOGGED_OUT = r"(?i)not (logged in|authenticated)|(authentication|login) required|unauthenticated|agent login"


def _field(message: Any, key: str) -> Any:
    if isinstance(message, dict):
        return message.get(key)
    return None


def object_at(message: Any, key: str) -> Message:
    """Return the object in a field of a message. Agents differ, so a field of the wrong shape counts as absent."""
    value = _field(message, key)
    if isinstance(value, dict):
        return value
    return {}


def objects_at(message: Any, key: str) -> list[Message]:
    """Return the objects in a field that holds a list."""
    value = _field(message, key)
    if isinstance(value, list):
        return [item for item in value if isinstance(item, dict)]
    return []


def text_at(message: Any, *keys: str) -> str:
    """Return the first of these fields that holds text, or "" if none does."""
    for key in keys:
        value = _field(message, key)
        if isinstance(value, str) and value:
            return value
    return ""


def install_advice(name: str) -> str:
    if name in CURSOR_PROGRAMS:
        return "install Cursor's CLI (https://cursor.com/cli) and run `agent login`, or give another --agent-command"
    return "install it, or correct --agent-command"


def login_advice(program: str, name: str, offered_methods: list[str]) -> str:
    """Return how to log in. `program` is the command's first word, and `name` its bare file name."""
    if name in CURSOR_PROGRAMS:
        return f"run `{name} login`, or set CURSOR_API_KEY"
    if CURSOR_LOGIN in offered_methods:  # a wrapper, which may have no such subcommand
        return "run `agent login`, or set CURSOR_API_KEY"
    return f"run `{program}` once by hand and log in"


async def answer(method: str, request: Message, label: str, ask: Ask | None) -> Message | None:
    """Return the outcome of a request that blocks Cursor, or None for any other. With no `ask`, nobody is there."""
    if method == "cursor/ask_question":
        return await _answer_questions(request, label, ask)
    outcomes: dict[str, Message] = {
        # Accepting a plan grants nothing: each of its steps asks for its own permission.
        CURSOR_PLAN: {"outcome": "accepted"},
        "cursor/update_todos": {"outcome": "accepted", "todos": objects_at(request, "todos")},
        "cursor/task": {"outcome": "completed"},
        "cursor/generate_image": {"outcome": "rejected", "reason": "This client does not handle images."},
    }
    return outcomes.get(method)


async def _answer_questions(request: Message, label: str, ask: Ask | None) -> Message:
    answers = []
    if ask:
        for question in objects_at(request, "questions"):
            if chosen := await _choose(question, label, ask):
                answers.append({"questionId": text_at(question, "id"), "selectedOptionIds": chosen})
    if answers:
        return {"outcome": "answered", "answers": answers}
    return {"outcome": "skipped", "reason": "Nobody answered. Decide for yourself, and say what you chose."}


async def _choose(question: Message, label: str, ask: Ask) -> list[str]:
    """Return the ids of the options that the user picks by number."""
    options = {str(number): option for number, option in enumerate(objects_at(question, "options"), 1)}
    takes_several = question.get("allowMultiple") and len(options) > 1
    lines = [f"{label} asks: {text_at(question, 'prompt')}"]
    lines += [f"  [{number}] {text_at(option, 'label', 'id')}" for number, option in options.items()]
    if takes_several:
        lines.append("Give numbers, or nothing to skip:")
    else:
        lines.append("Give a number, or nothing to skip:")

    typed = await ask("\n".join(lines))
    chosen = [text_at(options[number], "id") for number in typed.replace(",", " ").split() if number in options]
    most = len(options) if takes_several else 1
    return chosen[:most]


def says_logged_out(output: str) -> bool:
    return bool(re.search(_LOGGED_OUT, output))


def declared_mcp_tool(tool_call: Message) -> tuple[str, str] | None:
    """Return the server and tool of an MCP call, if the call's metadata names them, as Gemini CLI's does."""
    declared = object_at(object_at(object_at(tool_call, "_meta"), "gemini-cli"), "mcp")
    if not declared:
        return None
    return text_at(declared, "server_name"), text_at(declared, "tool_name")
