"""How agents that speak the Agent Client Protocol differ. `mb run` asks a `Dialect`; hooks never load this.

A wrapper script may hide a program's name, so a dialect is also known by its login method and by its extensions.
"""

import re
from collections.abc import Awaitable, Callable, Collection

from memory_bank.hosts.acp_messages import Message, part, word

Ask = Callable[[str], Awaitable[str]]  # puts a question to the user, and returns what was typed

_LOGGED_OUT = r"(?i)not (logged in|authenticated)|(authentication|login) required|unauthenticated"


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
        """`program` is the first word of the agent's command, and `name` its file name without an extension."""
        return f"run `{program}` once by hand and log in"

    def plan_in(self, method: str, request: Message) -> str | None:
        """The plan that the agent has drawn up, if this method carries one."""
        return None

    async def answer(self, method: str, request: Message, label: str, ask: Ask | None) -> Message | None:
        """The outcome of an extension's request, or None for an unknown method. With no `ask`, nobody is there."""
        return None


PLAIN = Dialect()


def dialects() -> list[Dialect]:
    """Every dialect but the plain one. The first is that of the default agent."""
    from memory_bank.hosts.cursor.acp import Cursor  # it imports this module

    return [Cursor()]


def default_command() -> str:
    return dialects()[0].command


def for_program(name: str) -> Dialect:
    for dialect in dialects():
        if name in dialect.programs:
            return dialect
    return PLAIN


def for_login(offered_methods: Collection[str]) -> Dialect:
    for dialect in dialects():
        if dialect.login_method and dialect.login_method in offered_methods:
            return dialect
    return PLAIN


def for_method(method: str) -> Dialect:
    for dialect in dialects():
        if dialect.extension_prefix and method.startswith(dialect.extension_prefix):
            return dialect
    return PLAIN


def says_logged_out(output: str) -> bool:
    hints = [re.escape(dialect.login_hint) for dialect in dialects() if dialect.login_hint]
    return bool(re.search("|".join([_LOGGED_OUT, *hints]), output))


def declared_mcp_tool(tool_call: Message) -> tuple[str, str] | None:
    """The server and the tool of an MCP call, if the agent names them in the call's metadata, as Gemini CLI does."""
    declared = part(part(part(tool_call, "_meta"), "gemini-cli"), "mcp")
    if not declared:
        return None
    return word(declared, "server_name"), word(declared, "tool_name")
