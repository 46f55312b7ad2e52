"""Making an entry fit to store: redacted, bounded, and relative to the project.

Every hook loads this module and many store no text, so the functions import what they need.
"""

import os
import re

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.capture.entries import FILES, NO_OUTPUT, SIGNALS, TRIED, TYPED, Entry
from memory_bank.events import ToolCall

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memory_bank.bank.private_values import Hash

MAX_MESSAGE_CHARS = 60_000
MAX_COMMAND_CHARS = 600
WHOLE_ERROR_CHARS = 2_000
MAX_DETAIL_CHARS = 8_000
_MOST_SCANNED_CHARS = 200_000
_HERE_DOCUMENT = r"""(?x)
    \(\( (?: [^()] | \( [^()]* \) )*+ \)\)     # arithmetic, in which << shifts
  | <<<+
  | <<-? [ \t]* (?P<word> (?: '[^']+' | "[^"]+" | [^\s'";&|()<>] )++ )
"""


def storable(entry: Entry, bank: Bank) -> Entry | None:
    """None if nothing is left. A command comes with the kind that its exit code gave, and its whole output."""
    if entry.kind in SIGNALS:
        return entry
    if entry.kind in FILES:
        entry = _file(entry, bank)
    elif entry.kind in TRIED:
        entry = _command(entry, bank)
    else:
        entry = _message(entry, bank)
    if not entry.text:
        return None
    if not entry.detail:
        return entry
    from memory_bank.bank import cleaning

    return entry._replace(detail=cleaning.clean(entry.detail, bank, MAX_DETAIL_CHARS))


def without_private_values(entry: Entry, hashes: "list[Hash]") -> Entry:
    """Hide the values that a transcript has marked as private so far, and add those of this entry to `hashes`."""
    from memory_bank.bank import private_values

    if entry.kind in TYPED:
        hashes += private_values.hashes_in(entry.text)
    text, detail = (private_values.hide(each, hashes) for each in (entry.text, entry.detail))
    return entry._replace(text=text, detail=detail)


def command_entry(tool: ToolCall, bank: Bank) -> Entry | None:
    """Not yet fit to store. None for another tool, and for a command that the host says never ran."""
    entry = with_outcome(tool)
    if not entry:
        return None
    entry = entry._replace(text=_with_folder(tool, bank), id=tool.id)
    if _may_name_pull_request(entry.text):
        from memory_bank.capture import pull_requests

        # Only now is the branch known: a chat's record has just its last one.
        if note := pull_requests.note(entry.text, entry.detail, bank.branch):
            return entry._replace(detail=f"{entry.detail}\n{note}")
    return entry


def _may_name_pull_request(command: str) -> bool:
    return " pr " in command or " mr " in command


def with_outcome(tool: ToolCall) -> Entry | None:
    """As `command_entry`, for a transcript's reader, which has no bank to name the folder from."""
    if tool.kind != "shell" or tool.outcome == "denied":
        return None
    if tool.outcome in ("passed", "failed"):
        return Entry(tool.outcome, tool.command, tool.output)
    if tool.outcome == "unknown" and not tool.output.strip():
        return Entry("ran", tool.command, NO_OUTPUT)
    return Entry("ran", tool.command)


def _with_folder(tool: ToolCall, bank: Bank) -> str:
    """The command, after a `cd` if it did not start in the project's root."""
    if not tool.cwd:
        return tool.command
    folder = _in_workspace(tool.cwd, bank) or tool.cwd
    if folder == "." or _enters_folder_itself(tool.command, folder):
        return tool.command
    if " " in folder:
        folder = f'"{folder}"'
    return f"cd {folder} && {tool.command}"


def _in_workspace(path: str, bank: Bank) -> str:
    """A path relative to the project, such as `../kit/a.css` in another of the chat's roots; "" outside them all."""
    if inside := bank.relative(path):
        return inside
    if not any(files.is_within(path, root) for root in bank.workspace):
        return ""
    return files.relative(os.path.realpath(path), bank.project)


def _enters_folder_itself(command: str, folder: str) -> bool:
    """A host whose shell lives on may report the folder that the command ended in."""
    if not command.startswith("cd "):
        return False
    words = command.split()
    argument = words[1] if len(words) > 1 else ""
    target = argument.strip("\"';").removeprefix("./").rstrip("/")
    return target.startswith(("/", "~")) or f"/{folder}".endswith(f"/{target}")


def _file(entry: Entry, bank: Bank) -> Entry:
    from memory_bank import text
    from memory_bank.bank import cleaning

    if not entry.text:
        return entry
    path = _in_workspace(entry.text, bank)
    return entry._replace(text=text.one_line(cleaning.clean(path, bank)))


def _message(entry: Entry, bank: Bank) -> Entry:
    from memory_bank.bank import cleaning
    from memory_bank.capture import prompts

    content = prompts.typed(entry.text) if entry.kind in TYPED else entry.text
    if entry.kind == "answer" and prompts.is_hosts_answer(content):
        content = ""
    return entry._replace(text=cleaning.clean(content, bank, MAX_MESSAGE_CHARS))


def _command(entry: Entry, bank: Bank) -> Entry:
    from memory_bank import text
    from memory_bank.bank import cleaning
    from memory_bank.capture import chains, outcomes

    lines = cleaning.clean(_without_file_contents(entry.text), bank, MAX_COMMAND_CHARS).split("\n")
    command = f" {chains.NEWLINE} ".join(line.strip() for line in lines if line.strip())
    output = text.printable(cleaning.without_blocks(entry.detail, _MOST_SCANNED_CHARS))
    entry = outcomes.with_evidence(entry._replace(text=command, detail=output))
    if entry.kind != "failed" and _may_name_pull_request(command):
        from memory_bank.capture import pull_requests

        entry = pull_requests.with_note(entry, output)
    if len(entry.detail) <= WHOLE_ERROR_CHARS:
        return entry
    from memory_bank.capture import error_text

    return entry._replace(detail=error_text.condense(entry.detail))


def _without_file_contents(command: str) -> str:
    """The command without the bodies of its here-documents and patches, through which agents write files."""
    command = _without_here_documents(command)
    if "*** " not in command:  # spares nearly every command the import
        return command
    from memory_bank.text import host_formats

    return host_formats.without_patches(command)


def _without_here_documents(command: str) -> str:
    if "<<" not in command:
        return command
    kept = []
    lines = command.replace("\r\n", "\n").split("\n")
    while lines:
        line = lines.pop(0)
        following = lines
        for found in re.finditer(_HERE_DOCUMENT, line):
            if found["word"]:
                before = line[: found.start()]
                is_quoted = any(before.count(quote) % 2 for quote in "'\"") and "$(" not in before
                lines = _after_body(lines, re.sub(r"""['"\\]""", "", found["word"]), is_quoted=is_quoted)
        kept.append(line if lines is following else f"{line} …")
    return "\n".join(kept)


def _after_body(lines: list[str], delimiter: str, *, is_quoted: bool) -> list[str]:
    """Return the lines after a here-document. One with no end takes them all, unless it is quoted text."""
    word = re.escape(delimiter)
    # The shell's own rule comes first, since a body may hold an indented delimiter.
    for ending in (word, rf"\t+{word}", rf"""\s*{word}\s*(['")].*)?"""):
        for position, line in enumerate(lines):
            if re.fullmatch(ending, line):
                closing = line.partition(delimiter)[2].strip()
                rest = lines[position + 1 :]
                return [closing, *rest] if closing else rest
    return lines if is_quoted else []
