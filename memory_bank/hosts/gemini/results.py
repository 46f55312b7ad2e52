"""How a tool call ended. A command's exit code is only in its text:

<untrusted_context>
Output: 1 failed
Exit Code: 3
Process Group PGID: 4711
</untrusted_context>
"""

from typing import NamedTuple

from memory_bank.events import Outcome, ToolCall
from memory_bank.hosts.payloads import mapping, sequence, string

_FOOTER = ("Exit Code", "Signal", "Background PIDs", "Process Group PGID")  # in this order, each only if it applies
_UNSET = "(none)"  # earlier releases print every line of the footer
_CANCELLED = ("Command was cancelled by user", "Command was automatically cancelled")
_IN_BACKGROUND = ("Command moved to background", "Command is running in background")


class Result(NamedTuple):
    text: str  # what the model is told
    display: object  # what the user is shown
    is_error: bool


def text_of(content: object) -> str:
    """Text comes bare, as a part, or as a list of either."""
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "\n".join(part if isinstance(part, str) else string(mapping(part), "text") for part in content)
    return string(mapping(content), "text")


def finished(call: ToolCall, result: Result) -> ToolCall:
    text = _unwrapped(result.text)
    if call.kind != "shell":
        return call._replace(output=text, outcome="failed" if result.is_error else "passed")
    if text.startswith(_CANCELLED):
        return call._replace(output=text, outcome="interrupted")
    if text.startswith(_IN_BACKGROUND):
        return call
    output, footer = _split(text, result.display)
    outcome = _outcome(footer, is_error=result.is_error)
    if outcome == "failed" and not output.strip():
        output = f"Exit code {footer['Exit Code']}"
    return call._replace(output=output, outcome=outcome)


def _unwrapped(text: str) -> str:
    if text.endswith("</hook_context>"):  # in a transcript, hooks' context follows the result
        text = text.rpartition("\n\n<hook_context>")[0] or text
    if text.startswith("<untrusted_context"):
        text = text.partition("\n")[2]
    if "\n</untrusted_context>" in text:  # inside the result this tag is escaped
        text = text.rpartition("\n</untrusted_context>")[0]
    return text


def _split(text: str, display: object) -> tuple[str, dict[str, str]]:
    """A command's output, and the fields of the footer."""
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
    """Whether a line that looks like the footer is the command's own last one. The user is shown no footer."""
    shown = _shown(display).rstrip()
    if not shown.endswith(line) or _is_debug_display(shown):
        return False
    return shown.count(line) >= text.count(line)


def _is_debug_display(shown: str) -> bool:
    """With `--debug` the user is shown all that the model is told, the footer too."""
    return shown.startswith(("Output: ", "Command: ")) and shown.rpartition("\n")[2].startswith(f"{_FOOTER[-1]}: ")


def _shown(display: object) -> str:
    """From a terminal, it comes as lines of coloured pieces."""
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
