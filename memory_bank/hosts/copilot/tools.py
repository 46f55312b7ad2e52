"""Copilot's tool calls and their results, for hooks and transcripts alike."""

import os
from collections.abc import Mapping
from typing import Any

from memory_bank.events import Outcome, Shell, ToolCall, ToolKind
from memory_bank.hosts.payloads import mapping, native_path, sequence, string

_KINDS: dict[str, ToolKind] = {
    "bash": "shell",
    "powershell": "shell",
    "view": "read",
    "create": "write",
    "edit": "write",
    "str_replace_editor": "write",
    "apply_patch": "write",
    "grep": "search",
    "rg": "search",
    "glob": "search",
    "web_fetch": "fetch",
    "task": "task",
    # What it calls them when it runs Claude Code's entries.
    "Bash": "shell",
    "Read": "read",
    "Write": "write",
    "Edit": "write",
    "Grep": "search",
    "Glob": "search",
    "WebFetch": "fetch",
    "Agent": "task",
    # VS Code's.
    "run_in_terminal": "shell",
    "read_file": "read",
    "create_file": "write",
    "replace_string_in_file": "write",
    "insert_edit_into_file": "write",
}
_SHELLS: dict[str, Shell] = {"bash": "bash", "powershell": "powershell"}
_NAME_LISTERS = ("glob", "Glob")
# The guard knows an edit's arguments by the second names.
_USUAL_ARGUMENTS = {
    "file_text": "content",
    "old_str": "old_string",
    "new_str": "new_string",
    "oldString": "old_string",
    "newString": "new_string",
}
_RESULTS: dict[str, Outcome] = {"success": "passed", "denied": "denied", "rejected": "denied"}
_EXIT_WORDS = " with exit code "
_TOO_LARGE = "Output too large to read at once "


def calls(name: str, given: object, cwd: str) -> list[ToolCall]:
    """One call, or for a patch one that deletes and one that writes. A patch may come as bare text."""
    arguments = mapping(given)
    if isinstance(given, str) and not arguments:
        arguments = {"input": given}
    call = ToolCall(_KINDS.get(name, "other"), name, cwd=cwd, arguments=arguments)
    if call.kind == "shell":
        return [call._replace(command=string(arguments, "command"), shell=_SHELLS.get(name, ""))]
    if call.kind == "other":
        return [_other(call)]
    call = call._replace(paths=_absolute(_named_paths(arguments), cwd), url=string(arguments, "url"))
    if call.kind == "write":
        return _edits(call)
    if name in _NAME_LISTERS:
        return [call._replace(glob=string(arguments, "pattern"), lists_names=True)]
    return [call._replace(glob=string(arguments, "glob"))]


def _other(call: ToolCall) -> ToolCall:
    if "-" not in call.name:  # no built-in tool has one
        return call
    from memory_bank.hosts.copilot import mcp_names

    server, tool = mcp_names.split(call.name, call.cwd)
    return call._replace(kind="mcp", server=server, name=tool)


def _named_paths(arguments: Mapping[str, Any]) -> list[str]:
    if path := string(arguments, "path", "paths", "filePath", "file_path"):
        return [path]
    return [path for path in sequence(arguments.get("paths")) if isinstance(path, str)]


def _absolute(paths: list[str], cwd: str) -> tuple[str, ...]:
    return tuple(filter(None, (native_path(path, cwd) for path in paths)))


def _edits(call: ToolCall) -> list[ToolCall]:
    if call.arguments.get("command") == "view":  # str_replace_editor reads too
        return [call._replace(kind="read")]
    if call.paths:
        renamed = {_USUAL_ARGUMENTS.get(key, key): value for key, value in call.arguments.items()}
        return [call._replace(arguments=renamed)]
    from memory_bank.text import patch

    changes = patch.parse(string(call.arguments, "input", "patch"))
    deletion = call._replace(kind="delete", paths=_absolute(patch.deleted_paths(changes), call.cwd))
    writing = call._replace(paths=_absolute(patch.written_paths(changes), call.cwd))
    return [each for each in (deletion, writing) if each.paths] or [call]


def finished(call: ToolCall, result_type: str, output: str) -> ToolCall:
    """`result_type` is about the tool: a command that fails is a "success" too."""
    outcome = _RESULTS.get(result_type, "failed")
    if call.kind == "read" and any(map(os.path.isdir, call.paths)):  # `view` lists folders too
        call = call._replace(kind="search", lists_names=True)
    if call.kind != "shell" or outcome == "denied":
        return call._replace(outcome=outcome, output=output)
    printed, _, last_line = output.rstrip().rpartition("\n")
    code = _exit_code(last_line)
    if code is None:  # still running, or stopped
        return call._replace(output=output)
    if printed.startswith(_TOO_LARGE):
        printed = _large_output(printed)
    if code:
        return call._replace(outcome="failed", output=printed.strip("\n") or f"Exit code {code}")
    return call._replace(outcome="passed", output=printed)


def _large_output(notice: str) -> str:
    """Errors come last, and the notice has only the start. The whole is in a file, until Copilot exits."""
    from memory_bank.hosts.copilot import tails

    path = notice.partition("\n")[0].partition(" Saved to: ")[2]
    is_copilots_file = "-copilot-tool-output-" in os.path.basename(path) and not os.path.islink(path)
    if is_copilots_file and (saved := tails.read(path)):
        return saved
    preview = notice.partition("\nPreview (")[2]
    return preview.partition("\n")[2]


def _exit_code(line: str) -> int | None:
    """From `<shellId: 0 completed with exit code 3>`, or earlier releases' `<exited with exit code 3>`."""
    if not line.startswith(("<shellId: ", "<exited ")) or _EXIT_WORDS not in line:
        return None
    try:
        return int(line.rpartition(_EXIT_WORDS)[2].removesuffix(">"))
    except ValueError:
        return None


def typed_answer(call: ToolCall) -> str:
    """What the user typed in answer to the agent's question. An option that they picked is the agent's words."""
    opening = "User responded: "
    if call.name not in ("ask_user", "AskUserQuestion") or not call.output.startswith(opening):
        return ""
    return call.output.removeprefix(opening)
