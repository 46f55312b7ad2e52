"""The hooks of GitHub Copilot CLI, and of VS Code, whose agent reads the same files.

Copilot's own hooks get payloads with keys in camelCase. When it runs Claude Code's, the keys are in snake_case.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator, Mapping

from memory_bank import files, places
from memory_bank.chats.journal import Entry
from memory_bank.errors import MemoryBankError
from memory_bank.events import Event, Outcome, Reply, Shell, ToolCall, ToolKind
from memory_bank.hosts.base import Host, mapping, native_path, native_paths, output_of, read_tail, sequence, string
from memory_bank.text import host_formats

TYPE_CHECKING = False  # spares hooks the import of `typing`
if TYPE_CHECKING:
    from typing import Any

MCP_FILE = "mcp-config.json"
EVENTS_FILE = "events.jsonl"
# Each entrypoint, and Copilot's name for the event that it is wired to.
_NATIVE_NAMES = {
    "sessionStart": "sessionStart",
    "beforeSubmitPrompt": "userPromptSubmitted",
    "preToolUse": "preToolUse",
    "postToolUse": "postToolUse",
    "postToolUseFailure": "postToolUseFailure",
    "subagentStart": "subagentStart",
    "preCompact": "preCompact",
    "stop": "agentStop",
    "sessionEnd": "sessionEnd",
}
# Copilot sends these to the prompt hook as if the user had typed them: a background job's end, and autopilot's nudge.
_OWN_PROMPTS = ("<system_notification>", "You have not yet marked the task as complete using the task_complete tool.")
_TOOL_KINDS: dict[str, ToolKind] = {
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
_ARGUMENT_NAMES = {
    "file_text": "content",
    "old_str": "old_string",
    "new_str": "new_string",
    "oldString": "old_string",
    "newString": "new_string",
}
_RESULTS: dict[str, Outcome] = {"success": "passed", "denied": "denied", "rejected": "denied"}
_EXIT_WORDS = " with exit code "
_TOO_LARGE = "Output too large to read at once "
_USUAL_SERVERS = ("memory-bank", "github-mcp-server")
_PROJECT_MCP_FILES = (".mcp.json", os.path.join(".github", "mcp.json"))
_PAUSES = (0.02, 0.03, 0.05, 0.05, 0.1, 0.25, 0.5, 1)


class Copilot(Host):
    name = "copilot"
    title = "Copilot CLI"
    variable_prefix = "COPILOT_"
    hooks_file = os.path.join("hooks", "memory-bank.json")
    chat_variable = "COPILOT_AGENT_SESSION_ID"
    keeps_start_context = False  # it is not saved with the chat
    asks_user = True
    also_runs_hooks_of = "claude-code"
    native_names: Mapping[str, str] = _NATIVE_NAMES

    def parse(self, name: str, payload: Mapping[str, Any]) -> list[Event]:
        if name == "beforeSubmitPrompt" and string(payload, "prompt").startswith(_OWN_PROMPTS):
            return []
        return super().parse(name, payload)

    def read_event(self, name: str, payload: Mapping[str, Any]) -> Event:
        chat_id = string(payload, "sessionId", "session_id")
        transcript = native_path(string(payload, "transcriptPath", "transcript_path"))
        event = Event(
            name=name,
            host=self.name,
            chat_id=chat_id,
            roots=native_paths([string(payload, "cwd")]),
            transcript_path=transcript or os.path.join(chats_folder(), os.path.basename(chat_id), EVENTS_FILE),
            text=string(payload, "prompt"),
            status=string(payload, "source", "reason", "trigger"),
            payload=payload,
        )
        return _with_subagent(event)

    def read_tool_calls(self, event: Event) -> list[ToolCall]:
        payload = event.payload
        cwd = native_path(string(payload, "cwd"))
        arguments = payload.get("toolArgs", payload.get("tool_input"))
        calls = tool_calls(string(payload, "toolName", "tool_name"), arguments, cwd)
        if event.name == "preToolUse":
            return calls
        if event.name == "postToolUseFailure":
            return [with_result(call, "failure", string(payload, "error")) for call in calls]
        result = mapping(payload.get("toolResult", payload.get("tool_result")))
        result_type = string(result, "resultType", "result_type") or "success"
        output = string(result, "textResultForLlm", "text_result_for_llm") or output_of(payload.get("tool_response"))
        return [with_result(call, result_type, output) for call in calls]

    def read_answer(self, stop: Event) -> str:
        return _wait_for_answer(stop.transcript_path, stop.chat_id)

    def render(self, name: str, reply: Reply) -> dict[str, Any]:
        """Answer with Claude Code's keys, but at the top level."""
        answer = super().render(name, reply)
        if "hookSpecificOutput" not in answer:
            return answer
        return {key: value for key, value in answer["hookSpecificOutput"].items() if key != "hookEventName"}

    def dialog_replies(self, event: Event) -> list[Entry]:
        return replies_to(event.tool) if event.tool else []

    def as_guest(self, payload: Mapping[str, Any]) -> Host | None:
        """Tell Copilot CLI's payloads from VS Code's, and both from Claude Code's."""
        transcript = string(payload, "transcript_path")
        # Claude Code sends none of the keys that lead here, but a later release might.
        is_claude_codes_transcript = os.path.basename(os.path.dirname(os.path.dirname(transcript))) == "projects"
        if is_claude_codes_transcript or "prompt_id" in payload:
            return None
        if "hookEventName" in payload or "tool_use_id" in payload:
            return VsCode()
        if "hook_event_name" in payload and os.path.basename(transcript) not in ("", EVENTS_FILE):
            return VsCode()
        return self


class VsCode(Copilot):
    """VS Code, running the hooks that we installed for Copilot CLI or Claude Code. It takes Claude Code's answers."""

    native_names = Host.native_names

    def render(self, name: str, reply: Reply) -> dict[str, Any]:
        return Host.render(self, name, reply)


HOST = Copilot()


def chats_folder() -> str:
    """Return the folder that holds a folder for each chat, named by its id."""
    return os.path.join(places.agent_dir(HOST.name), "session-state")


def _with_subagent(event: Event) -> Event:
    subagent = string(event.payload, "agentId", "agent_id")
    if not subagent:
        return event
    parent = string(event.payload, "parentAgentId", "parent_agent_id") or event.chat_id
    if event.name == "stop":
        event = event._replace(name="subagentStop", status="completed")
    if event.name in ("subagentStart", "subagentStop"):  # as in Cursor, these belong to its parent
        return event._replace(chat_id=parent, subagent_id=subagent)
    return event._replace(chat_id=subagent, parent_id=parent)


def tool_calls(name: str, given: object, cwd: str) -> list[ToolCall]:
    """Return one call, or for a patch one that deletes and one that writes. A patch may come as bare text."""
    arguments = mapping(given)
    if isinstance(given, str) and not arguments:
        arguments = {"input": given}
    call = ToolCall(_TOOL_KINDS.get(name, "other"), name, cwd=cwd, arguments=arguments)
    if call.kind == "shell":
        return [call._replace(command=string(arguments, "command"), shell=_SHELLS.get(name, ""))]
    if call.kind == "other":
        return [_mcp_or_other(call)]
    call = call._replace(paths=native_paths(_named_paths(arguments), cwd), url=string(arguments, "url"))
    if call.kind == "write":
        return _edit_calls(call)
    if name in _NAME_LISTERS:
        return [call._replace(glob=string(arguments, "pattern"), lists_names=True)]
    return [call._replace(glob=string(arguments, "glob"))]


def _mcp_or_other(call: ToolCall) -> ToolCall:
    if "-" not in call.name:  # no built-in tool has one
        return call
    server, tool = _split_mcp_name(call.name, call.cwd)
    return call._replace(kind="mcp", server=server, name=tool)


def _named_paths(arguments: Mapping[str, Any]) -> list[str]:
    if path := string(arguments, "path", "paths", "filePath", "file_path"):
        return [path]
    return [path for path in sequence(arguments.get("paths")) if isinstance(path, str)]


def _edit_calls(call: ToolCall) -> list[ToolCall]:
    if call.arguments.get("command") == "view":  # str_replace_editor reads too
        return [call._replace(kind="read")]
    if call.paths:
        renamed = {_ARGUMENT_NAMES.get(key, key): value for key, value in call.arguments.items()}
        return [call._replace(arguments=renamed)]
    from memory_bank.hosts import patches  # few calls hold a patch

    return patches.split_call(call, string(call.arguments, "input", "patch"))


def with_result(call: ToolCall, result_type: str, output: str) -> ToolCall:
    """Return the call with its output and outcome. A command that fails has the `result_type` "success" too."""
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
    """Return the output that a "too large" notice stands for. It is in a file until Copilot exits.

    The notice itself has only the start, and errors come last.
    """
    path = notice.partition("\n")[0].partition(" Saved to: ")[2]
    is_copilots_file = "-copilot-tool-output-" in os.path.basename(path) and not os.path.islink(path)
    if is_copilots_file and (saved := _tail_text(path)):
        return saved
    preview = notice.partition("\nPreview (")[2]
    return preview.partition("\n")[2]


def _exit_code(line: str) -> int | None:
    """Return the code in `<shellId: 0 completed with exit code 3>` or `<exited with exit code 3>`, or None."""
    if not line.startswith(("<shellId: ", "<exited ")) or _EXIT_WORDS not in line:
        return None
    try:
        return int(line.rpartition(_EXIT_WORDS)[2].removesuffix(">"))
    except ValueError:
        return None


def replies_to(call: ToolCall) -> list[Entry]:
    """Return what the user typed in answer to the agent's question. An option that they picked is the agent's words."""
    opening = "User responded: "
    if call.name not in ("ask_user", "AskUserQuestion") or not call.output.startswith(opening):
        return []
    typed = call.output.removeprefix(opening)
    return [Entry("reply", typed, string(call.arguments, "question"))] if typed else []


def _split_mcp_name(name: str, cwd: str) -> tuple[str, str]:
    """Split `SERVER-TOOL` into the server and the tool, though both may hold hyphens.

    The longest configured server that fits wins. Without one, the last hyphen divides them.
    """
    paths = [os.path.join(places.agent_dir(HOST.name), MCP_FILE)]
    if cwd:
        paths += [os.path.join(folder, file) for folder in files.ancestors(cwd) for file in _PROJECT_MCP_FILES]
    servers = [*_USUAL_SERVERS, *(server for path in paths for server in _servers_in(path))]
    fitting = [
        server for server in servers if host_formats.mcp_name(name).startswith(host_formats.mcp_name(f"{server}-"))
    ]
    server = max(fitting, key=len, default=name.rpartition("-")[0])
    return server, name[len(server) + 1 :] if server else name


def _servers_in(path: str) -> list[str]:
    try:
        text = host_formats.strip_json_comments(files.read_text(path))
    except (OSError, MemoryBankError):  # then Copilot has not read it either
        return []
    config = mapping(re.sub(r",(?=\s*[}\]])", "", text))  # Copilot allows trailing commas
    return list(mapping(config.get("mcpServers", config)))


def answer_in(row: Mapping[str, Any]) -> str:
    """Return the main agent's words in a row of the events file, unless they only lead up to a tool call."""
    data = mapping(row.get("data"))
    if is_from_subagent(row):
        return ""
    if row.get("type") == "session.task_complete":  # how autopilot ends
        return string(data, "summary").strip()
    if row.get("type") != "assistant.message":
        return ""
    if data.get("toolRequests") or data.get("phase") == "commentary":
        return ""
    return string(data, "content").strip()


def is_from_subagent(row: Mapping[str, Any]) -> bool:
    return bool(row.get("agentId") or mapping(row.get("data")).get("parentToolCallId"))


def _wait_for_answer(path: str, chat_id: str) -> str:
    """Return the answer of the ending turn. The events file gets it about 0.1 s after the stop hook starts."""
    answer = _answer_if_written(path, chat_id)
    if os.path.basename(path) != EVENTS_FILE or not os.path.isdir(os.path.dirname(path)):
        return answer or ""  # not a running Copilot CLI's, so nothing more will come
    for pause in _PAUSES:
        if answer is not None:
            break
        time.sleep(pause)
        answer = _answer_if_written(path, chat_id)
    return answer or ""


def _answer_if_written(path: str, chat_id: str) -> str | None:
    """Return None until the file shows the running stop hook: before that, its last answer is an old one."""
    rows = map(mapping, reversed(_tail_text(path).split("\n")))
    ended = set()
    for row in rows:
        data = mapping(row.get("data"))
        if row.get("type") == "hook.end":
            ended.add(string(data, "hookInvocationId"))
        elif _starts_stop_hook(row, chat_id):
            return None if string(data, "hookInvocationId") in ended else _last_answer(rows, chat_id)
    return None


def _starts_stop_hook(row: Mapping[str, Any], chat_id: str) -> bool:
    data = mapping(row.get("data"))
    if row.get("type") != "hook.start" or data.get("hookType") != "agentStop":
        return False
    return mapping(data.get("input")).get("sessionId") == chat_id


def _last_answer(rows: Iterator[Mapping[str, Any]], chat_id: str) -> str:
    for row in rows:
        if answer := answer_in(row):
            return answer
        is_prompt = row.get("type") == "user.message" and not is_from_subagent(row)
        if is_prompt or _starts_stop_hook(row, chat_id):
            break
    return ""


def _tail_text(path: str) -> str:
    return (read_tail(path) or b"").decode(errors="replace")
