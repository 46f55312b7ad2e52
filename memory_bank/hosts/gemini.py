"""Gemini CLI's hooks. Its payloads have no id for a turn or a tool call, and the transcript fills other gaps."""

from __future__ import annotations

import os
from collections.abc import Mapping

from memory_bank.chats.journal import Entry
from memory_bank.events import Event, Outcome, Reply, ToolCall, ToolKind
from memory_bank.hosts.base import TAIL_BYTES, Host, mapping, native_path, read_tail, sequence, string
from memory_bank.text import host_formats

TYPE_CHECKING = False  # spares hooks the import of `typing`
if TYPE_CHECKING:
    from typing import Any

AFTER_SUMMARY = "Got it. Thanks for the additional context!"  # the model is made to say it after a compression
# PreCompress is left out: it fires before every model call, whether or not anything is compressed.
_NATIVE_NAMES = {
    "sessionStart": "SessionStart",
    "beforeSubmitPrompt": "BeforeAgent",
    "preToolUse": "BeforeTool",
    "postToolUse": "AfterTool",
    "stop": "AfterAgent",
    "sessionEnd": "SessionEnd",
}
# Quoted text cannot match these, since its quotes are escaped.
_MODEL_ROW = b'"type":"gemini"'
_COMPRESSED = f'"type":"gemini","content":[{{"text":"{AFTER_SUMMARY}"'.encode()
_BRIEFED = b"[MEMORY BANK: "
_CONTEXT_OPENS = "<hook_context>"
_CONTEXT_CLOSES = "</hook_context>"
_ATTACHED_FILES = "--- Content from referenced files ---"
_NO_ANSWER = "[no response text]"
_TOOL_KINDS: dict[str, ToolKind] = {
    "run_shell_command": "shell",
    "read_file": "read",
    "read_mcp_resource": "read",
    "write_file": "write",
    "replace": "write",
    "read_many_files": "search",
    "grep_search": "search",
    "search_file_content": "search",  # grep_search, in earlier releases
    "glob": "search",
    "list_directory": "search",
    "web_fetch": "fetch",
    "invoke_agent": "task",
}
_MCP_PREFIX = "mcp_"
_FOOTER = ("Exit Code", "Signal", "Background PIDs", "Process Group PGID")  # in this order, each only if it applies
_UNSET = "(none)"  # earlier releases print every line of the footer
_CANCELLED = ("Command was cancelled by user", "Command was automatically cancelled")
_IN_BACKGROUND = ("Command moved to background", "Command is running in background")
_BEFORE_FEEDBACK = "Plan rejected. User feedback: "
_AFTER_FEEDBACK = "\n\nThe plan is stored at: "


class Gemini(Host):
    name = "gemini"
    title = "Gemini CLI"
    variable_prefix = "GEMINI_"
    hooks_file = "settings.json"
    shell_variable = "GEMINI_CLI"
    context_events = ("sessionStart", "beforeSubmitPrompt", "postToolUse")
    native_names = _NATIVE_NAMES

    def parse(self, name: str, payload: Mapping[str, Any]) -> list[Event]:
        events = super().parse(name, payload)
        if name == "beforeSubmitPrompt":
            return _events_at_prompt(events[0])
        # `gemini -p` joins what a hook says at the start to the front of the prompt, and `--resume` then drops both.
        # So the start is put off until the first prompt, wherever a transcript will show which prompt that is.
        if name == "sessionStart" and os.path.isfile(events[0].transcript_path):
            return []
        return events

    def read_tool_calls(self, event: Event) -> list[ToolCall]:
        payload = event.payload
        root = native_path(string(payload, "cwd"))
        arguments = mapping(payload.get("tool_input"))
        calls = tool_calls(string(payload, "tool_name"), arguments, root, mapping(payload.get("mcp_context")))
        if event.name == "preToolUse":
            return calls
        response = mapping(payload.get("tool_response"))
        text = text_of(response.get("llmContent"))
        is_error = bool(response.get("error"))
        return [with_result(call, text, response.get("returnDisplay"), is_error=is_error) for call in calls]

    def read_answer(self, stop: Event) -> str:
        said = string(stop.payload, "prompt_response").strip()
        if said in ("", _NO_ANSWER):
            return ""
        # The payload joins all that the model said in the turn. The last message is the answer.
        last = _last_message(stop.transcript_path)
        return last if last and said.endswith(last) else said

    def render(self, name: str, reply: Reply) -> dict[str, Any]:
        if reply.decision and name in ("beforeSubmitPrompt", "preToolUse"):
            return {"decision": "deny", "reason": reply.reason}
        return super().render(name, reply)

    def ends_follow_up(self, event: Event) -> bool:
        return event.payload.get("stop_hook_active") is True

    def dialog_replies(self, event: Event) -> list[Entry]:
        return replies_to(event.tool) if event.tool else []


HOST = Gemini()


def _events_at_prompt(event: Event) -> list[Event]:
    """Return the prompt, after a start if it is the chat's first or the first since a compression."""
    prompt = event._replace(text=typed_text(string(event.payload, "prompt")))
    tail = read_tail(event.transcript_path)
    if tail is None:
        return [prompt]
    if len(tail) < TAIL_BYTES and _MODEL_ROW not in tail:
        return [event._replace(name="sessionStart", status="startup"), prompt]
    compressed_at = tail.rfind(_COMPRESSED)
    if compressed_at >= 0 and tail.find(_BRIEFED, compressed_at) < 0:
        return [event._replace(name="preCompact"), event._replace(name="sessionStart", status="compact"), prompt]
    return [prompt]


def typed_text(prompt: str) -> str:
    """Return a prompt without hooks' context, and without the contents of the files that `@` named."""
    prompt = prompt.strip()
    if prompt.startswith(_CONTEXT_OPENS) and _CONTEXT_CLOSES in prompt:
        prompt = prompt.partition(_CONTEXT_CLOSES)[2]
    return prompt.partition(_ATTACHED_FILES)[0].strip()


def _last_message(path: str) -> str:
    """Return the text of the model's last row in a transcript."""
    tail = read_tail(path) or b""
    found = tail.rfind(_MODEL_ROW)
    if found < 0:
        return ""
    line = tail[tail.rfind(b"\n", 0, found) + 1 :].partition(b"\n")[0]
    return string(mapping(line.decode(errors="replace")), "content").strip()


def tool_calls(name: str, arguments: Mapping[str, Any], root: str, mcp: Mapping[str, Any]) -> list[ToolCall]:
    """Return what a use of a tool touches: one call, or one for each of its globs or URLs."""
    call = ToolCall(_TOOL_KINDS.get(name, "other"), name, cwd=root, arguments=arguments)
    if mcp or name.startswith(_MCP_PREFIX):
        return [_mcp_call(call, mcp)]
    if call.kind == "shell":
        folder = _resolve_path(string(arguments, "dir_path", "directory"), root) or root
        return [call._replace(command=string(arguments, "command"), cwd=folder)]
    if call.kind == "fetch":
        return [call._replace(url=url) for url in _fetched_urls(arguments)] or [call]
    if name == "read_many_files":
        globs = [each for each in sequence(arguments.get("include")) if isinstance(each, str)]
        return [call._replace(glob=each) for each in globs] or [call]
    if path := _resolve_path(_named_path(arguments), root):
        call = call._replace(paths=(path,))
    if name == "glob":
        return [call._replace(glob=string(arguments, "pattern"), lists_names=True)]
    return [call._replace(glob=string(arguments, "include_pattern", "include"), lists_names=name == "list_directory")]


def _mcp_call(call: ToolCall, mcp: Mapping[str, Any]) -> ToolCall:
    """Return the call with its server. Either half of `mcp_SERVER_TOOL` may hold `_`, so the payload counts first."""
    server, _, tool = call.name.removeprefix(_MCP_PREFIX).partition("_")
    return call._replace(kind="mcp", server=string(mcp, "server_name") or server, name=string(mcp, "tool_name") or tool)


def _fetched_urls(arguments: Mapping[str, Any]) -> list[str]:
    """Return the URLs of a `web_fetch`, which takes them anywhere in a sentence."""
    words = f"{string(arguments, 'url')} {string(arguments, 'prompt')}".split()
    return list(dict.fromkeys(word for word in words if word.lower().startswith(("http://", "https://"))))


def _named_path(arguments: Mapping[str, Any]) -> str:
    if uri := string(arguments, "uri"):  # of an MCP resource
        return host_formats.file_uri_path(uri)
    return string(arguments, "file_path", "dir_path", "absolute_path", "path")


def _resolve_path(path: str, root: str) -> str:
    """Resolve a path as Gemini CLI does: decode `%20`, and drop an `@` that names no file or folder."""
    path = path.replace("\0", "")
    if path.startswith("@") and not os.path.exists(os.path.join(root, path.replace("\\", "/").partition("/")[0])):
        path = path[1:].lstrip("/\\")
    return native_path(host_formats.percent_decode(path), root)


def text_of(content: object) -> str:
    """Return the text of a message's content, which is a string, a part, or a list of either."""
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "\n".join(part if isinstance(part, str) else string(mapping(part), "text") for part in content)
    return string(mapping(content), "text")


def with_result(call: ToolCall, text: str, display: object, *, is_error: bool) -> ToolCall:
    """Return the call with its output and outcome. `text` is what the model got, and `display` what the user saw.

    A command's exit code is only in the text, as in "Output: 1 failed", "Exit Code: 3", "Process Group PGID: 4711".
    """
    text = _without_wrappers(text)
    if call.kind != "shell":
        return call._replace(output=text, outcome="failed" if is_error else "passed")
    if text.startswith(_CANCELLED):
        return call._replace(output=text, outcome="interrupted")
    if text.startswith(_IN_BACKGROUND):
        return call
    output, footer = _split_footer(text, display)
    outcome = _outcome(footer, is_error=is_error)
    if outcome == "failed" and not output.strip():
        output = f"Exit code {footer['Exit Code']}"
    return call._replace(output=output, outcome=outcome)


def _without_wrappers(text: str) -> str:
    """Return a tool's result without the tags around it, and without hooks' context."""
    if text.endswith("</hook_context>"):  # in a transcript, hooks' context follows the result
        text = text.rpartition("\n\n<hook_context>")[0] or text
    if text.startswith("<untrusted_context"):
        text = text.partition("\n")[2]
    if "\n</untrusted_context>" in text:  # inside the result this tag is escaped
        text = text.rpartition("\n</untrusted_context>")[0]
    return text


def _split_footer(text: str, display: object) -> tuple[str, dict[str, str]]:
    """Return a command's output, and the fields of the footer that Gemini CLI adds to it."""
    footer = {}
    for field in reversed(_FOOTER):
        before, _, line = text.rstrip("\n").rpartition("\n")
        if line.startswith(f"{field}: ") and not _was_printed(line, text, display):
            footer[field] = line.removeprefix(f"{field}: ")
            text = before
    if text.startswith("Command: "):  # earlier releases repeat it
        text = text.partition("\nOutput: ")[2].removesuffix(f"\nError: {_UNSET}")
    output = text.removeprefix("Output: ")
    return "" if output == "(empty)" else output, footer


def _was_printed(line: str, text: str, display: object) -> bool:
    """Return True if the command itself printed a line that looks like the footer. The user is shown no footer."""
    shown = _display_text(display).rstrip()
    if not shown.endswith(line) or _is_debug_display(shown):
        return False
    return shown.count(line) >= text.count(line)


def _is_debug_display(shown: str) -> bool:
    """Return True if the user was shown the footer too, as with `--debug`."""
    return shown.startswith(("Output: ", "Command: ")) and shown.rpartition("\n")[2].startswith(f"{_FOOTER[-1]}: ")


def _display_text(display: object) -> str:
    """Return what the user saw as plain text. From a terminal, it comes as lines of coloured pieces."""
    if isinstance(display, str):
        return display
    lines = ("".join(string(mapping(piece), "text") for piece in sequence(line)) for line in sequence(display))
    return "\n".join(lines)


def _outcome(footer: dict[str, str], *, is_error: bool) -> Outcome:
    if not footer:  # it never ran, or a model has summed up its result
        return "denied" if is_error else "unknown"
    if footer.get("Signal", _UNSET) not in (_UNSET, "0"):
        return "interrupted"
    code = footer.get("Exit Code", "0")
    if code not in ("0", _UNSET):
        return "failed"
    if is_error or code == _UNSET:
        return "unknown"
    return "passed"


def replies_to(call: ToolCall) -> list[Entry]:
    """Return what the user typed into this call's dialog: answers to questions, or why a plan was refused."""
    if call.name == "ask_user":
        return _question_replies(call)
    if call.name == "exit_plan_mode" and call.output.startswith(_BEFORE_FEEDBACK):
        return [Entry("reply", call.output.removeprefix(_BEFORE_FEEDBACK).partition(_AFTER_FEEDBACK)[0])]
    return []


def _question_replies(call: ToolCall) -> list[Entry]:
    """Return the typed answers of `ask_user`, which are keyed by their question's position."""
    answers = mapping(mapping(call.output).get("answers"))
    found = []
    for position, asked in enumerate(map(mapping, sequence(call.arguments.get("questions")))):
        labels = [string(mapping(option), "label") for option in sequence(asked.get("options"))]
        if asked.get("type") == "yesno":
            labels += ["Yes", "No"]
        if said := _without_picked(string(answers, str(position)), labels):
            found.append(Entry("reply", said, string(asked, "question")))
    return found


def _without_picked(answer: str, labels: list[str]) -> str:
    """Return the typed part of an answer. Commas join the picked options, and what was typed comes last."""
    rest = f"{answer.strip()}, "
    while picked := [label for label in labels if label and rest.startswith(f"{label}, ")]:
        rest = rest.removeprefix(f"{max(picked, key=len)}, ")
    return rest.removesuffix(", ")
