"""How agents that speak the Agent Client Protocol differ. `mb run` asks a `Dialect`; hooks never load this.

A wrapper script may hide a program's name, so a dialect is also known by its login method and by its extensions.
"""

import re
from collections.abc import Awaitable, Callable, Collection
from typing import Any

Message = dict[str, Any]
Ask = Callable[[str], Awaitable[str]]  # puts a question to the user, and returns what was typed
_LOGGED_OUT = r"(?i)not (logged in|authenticated)|(authentication|login) required|unauthenticated"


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


class Dialect:
    """The plain protocol. A host overrides what its agent does differently."""

    title = ""  # the program, as messages name it
    programs: tuple[str, ...] = ()  # its file names, without an extension
    command = ""  # starts it as an ACP agent
    login_method = ""  # to authenticate with, if the agent offers it
    login_hint = ""  # words that it prints when nobody is logged in
    sandbox_flag = ""
    extension_prefix = ""  # of the methods that it adds to the protocol

    def install_advice(self) -> str:
        return "install it, or correct --agent-command"

    def login_advice(self, program: str, name: str) -> str:
        """Return how to log in. `program` is the command's first word, and `name` its bare file name."""
        return f"run `{program}` once by hand and log in"

    def plan_in(self, method: str, request: Message) -> str | None:
        """Return the plan that the agent has drawn up, if this method carries one."""
        return None

    async def answer(self, method: str, request: Message, label: str, ask: Ask | None) -> Message | None:
        """Return the outcome of an extension's request, or None for an unknown one. With no `ask`, nobody is there."""
        return None


class Cursor(Dialect):
    """Cursor's CLI. Some of its additions to the protocol block it until they are answered."""

    title = "Cursor's CLI"
    programs = ("agent", "cursor-agent")
    command = "agent acp"
    login_method = "cursor_login"
    login_hint = "agent login"
    sandbox_flag = "--sandbox"
    extension_prefix = "cursor/"

    def install_advice(self) -> str:
        return "install Cursor's CLI (https://cursor.com/cli) and run `agent login`, or give another --agent-command"

    def login_advice(self, program: str, name: str) -> str:
        if name not in self.programs:  # a wrapper, which may have no such subcommand
            name = "agent"
        return f"run `{name} login`, or set CURSOR_API_KEY"

    def plan_in(self, method: str, request: Message) -> str | None:
        if method == "cursor/create_plan":
            return text_at(request, "plan", "overview")
        return None

    async def answer(self, method: str, request: Message, label: str, ask: Ask | None) -> Message | None:
        if method == "cursor/ask_question":
            return await _answer_questions(request, label, ask)
        outcomes: dict[str, Message] = {
            # Accepting a plan grants nothing: each of its steps asks for its own permission.
            "cursor/create_plan": {"outcome": "accepted"},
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


PLAIN = Dialect()


DIALECTS = (Cursor(),)  # the first is that of the default agent


def default_command() -> str:
    return DIALECTS[0].command


def for_program(name: str) -> Dialect:
    for dialect in DIALECTS:
        if name in dialect.programs:
            return dialect
    return PLAIN


def for_login(offered_methods: Collection[str]) -> Dialect:
    for dialect in DIALECTS:
        if dialect.login_method and dialect.login_method in offered_methods:
            return dialect
    return PLAIN


def for_method(method: str) -> Dialect:
    for dialect in DIALECTS:
        if dialect.extension_prefix and method.startswith(dialect.extension_prefix):
            return dialect
    return PLAIN


def says_logged_out(output: str) -> bool:
    hints = [re.escape(dialect.login_hint) for dialect in DIALECTS if dialect.login_hint]
    return bool(re.search("|".join([_LOGGED_OUT, *hints]), output))


def declared_mcp_tool(tool_call: Message) -> tuple[str, str] | None:
    """Return the server and tool of an MCP call, if the call's metadata names them, as Gemini CLI's does."""
    declared = object_at(object_at(object_at(tool_call, "_meta"), "gemini-cli"), "mcp")
    if not declared:
        return None
    return text_at(declared, "server_name"), text_at(declared, "tool_name")
