"""The files, commands and typed replies in one tool call, as SpecStory renders each agent's. Output is never kept."""

import html
import re
from typing import NamedTuple

from memory_bank.capture.entries import NO_OUTPUT, Entry, Kind
from memory_bank.hosts.claude_code import dialogs
from memory_bank.hosts.payloads import mapping, string
from memory_bank.hosts.specstory.turns import fence_after

_NAMES: dict[Kind, str] = {
    "ran": """bash shell execute exec_command exec_shell shell_command run_command run_shell_command run_terminal_cmd
        run_terminal_command run_in_terminal""",
    "read": "read readfile read_file view_file",
    "edit": """write edit multiedit notebookedit create strreplace multistrreplace search_replace edit_file write_file
        replace apply_patch applypatch write_to_file replace_file_content create_file replace_string_in_file""",
    "delete": "delete delete_file",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_PATCH_KINDS: dict[str, Kind] = {"Add": "edit", "Update": "edit", "Delete": "delete"}

_NAME = re.compile(r'data-tool-name="([^"]*)"|Tool use: \*\*([^*]+)\*\*')
_TITLE = re.compile(r"\A\s*Tool use: \*\*[^*]+\*\*(?: •)?")
_LABELLED_PATH = re.compile(r"^(?:(?:Read|Edit|Delete) file:|Apply patch for|File:|Path:) (.+)", re.MULTILINE)
_PATCHED_PATH = re.compile(r"^\*\*(Add|Update|Delete): `(.+)`\*\*$", re.MULTILINE)
_PATH_IN_RESULT = re.compile(r"File created successfully at: (.+)|The file (.+?) has been (?:updated|overwritten)")
_PATH_KEYS = ("file_path", "path", "target_file", "relativeWorkspacePath")
_FAILURES = ("<tool_use_error>", "The user doesn't want to", "Permission for this tool use was denied")
_FAILURE_LINE = re.compile(r"^\*\*(?:Error:|Apply failed)\*\*|^Status: \*\*(?:error|cancelled|rejected)", re.MULTILINE)
_HOSTS_REASON = "The user wants to clarify these questions"


class _Call(NamedTuple):
    summary: str  # what follows the tool's name
    lead: str  # the text before the first code block
    language: str  # of that block
    block: str
    result: str  # the last code block
    body: str


def entries(rendered: str) -> list[Entry]:
    named = _NAME.search(rendered.partition("\n")[0])
    name = (named[1] or named[2] or "").lower().removesuffix("_v2") if named else ""
    call = _parse(rendered)
    kind = _KINDS.get(name)
    if kind == "ran":
        return [*_command_entries(call), *_refusal(call)]
    if name == "askuserquestion":
        return _answers(call) or _refusal(call)
    if not kind or call.result.startswith(_FAILURES) or _FAILURE_LINE.search(call.lead):
        return _refusal(call)
    if patched := _PATCHED_PATH.findall(call.body) if "patch" in name else []:
        return [Entry(_PATCH_KINDS[verb], path) for verb, path in patched]
    path = _path(call)
    return [Entry(kind, path)] if path else []


def _parse(rendered: str) -> _Call:
    before, closing, body = rendered.partition("</summary>")
    summary = before.partition("<summary>")[2]
    if not closing or rendered.startswith("Tool use:"):  # before there were tags
        summary, body = "", _TITLE.sub("", rendered)
    lead, opening, rest = f"\n{body}".partition("\n```")
    first_line, _, rest = rest.partition("\n")
    fence = fence_after(f"```{first_line}", "") if opening else "```"
    block = f"\n{rest}".partition(f"\n{fence}")[0].strip("\n")
    return _Call(_TITLE.sub("", summary).strip(), lead.strip(), first_line.strip("` "), block, _last_block(body), body)


def _last_block(body: str) -> str:
    """Found from the end, since a file that was written may have any fences in it."""
    before_closing = body.rpartition("\n```")[0]
    return f"\n{before_closing}".rpartition("\n```")[2].partition("\n")[2].strip()


def _command_entries(call: _Call) -> list[Entry]:
    command = _command(call)
    if not command or call.result.startswith("<tool_use_error>"):  # the host never started it
        return []
    if call.result.startswith(_FAILURES):
        return [Entry("ran", command, NO_OUTPUT)]
    return [Entry("ran", command)]


def _command(call: _Call) -> str:
    if call.summary.startswith("Run command: "):
        return html.unescape(call.summary.removeprefix("Run command: "))
    if listed := _argument(call, "command", "cmd"):
        # Codex's list of arguments, as Go prints it: `[bash -lc go vet ./...]`
        return re.sub(r"(?s)\A\[\S*sh -l?c (.*)\]\Z", r"\1", listed)
    if inline := _code_span(call.summary):
        return inline
    if inline := next(filter(None, map(_code_span, reversed(call.lead.split("\n")))), ""):
        return inline
    return call.block if call.language in ("bash", "sh", "shell", "powershell") else ""


def _code_span(line: str) -> str:
    line = line.strip()
    return line[1:-1] if line.startswith("`") and line.endswith("`") else ""


def _argument(call: _Call, *keys: str) -> str:
    """For tools that SpecStory has no special form for: it lists their arguments, or shows them as JSON."""
    for key in keys:
        if listed := re.search(rf"(?ms)^- {key}: `(.*?)`$", call.lead):
            return listed[1]
    return string(mapping(call.block), *keys) if call.language == "json" and "Result" not in call.lead else ""


def _path(call: _Call) -> str:
    if labelled := _LABELLED_PATH.match(html.unescape(call.summary)) or _LABELLED_PATH.search(call.lead):
        return labelled[1].strip("` ")
    if reported := _PATH_IN_RESULT.match(call.result) or _PATH_IN_RESULT.match(call.block):
        return (reported[1] or reported[2]).partition(" (file state is current")[0]
    if quoted := re.match(r"`([^`\n]+)`", call.summary or call.lead):
        return quoted[1]
    return _argument(call, *_PATH_KEYS)


def _refusal(call: _Call) -> list[Entry]:
    """The reason that the user typed when refusing the call."""
    replies = dialogs.in_result({"type": "user"}, {"type": "tool_result", "is_error": True, "content": call.result})
    return [reply for reply in replies if not reply.text.startswith(_HOSTS_REASON)]


def _answers(call: _Call) -> list[Entry]:
    """What was typed in answer to the agent's question. With several questions, the file does not say to which."""
    asked, _, answer = call.body.partition("\n**Answer:** ")
    questions = re.findall(r"(?m)^\*\*(.+)\*\*$", asked)
    if len(questions) != 1:
        return []
    options = [{"label": label} for label in re.findall(r"(?m)^- \*\*(.+?)\*\*", asked)]
    answer = re.split(r'" (?:selected preview|user notes):', answer)[0]
    result = {"questions": [{"question": questions[0], "options": options}], "answers": {questions[0]: answer}}
    return dialogs.answers(result, "")
