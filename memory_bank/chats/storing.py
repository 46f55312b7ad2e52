"""Makes an entry fit to store: redacted, bounded, and relative to the project. `journal.py` does the writing."""

import os
import re
from itertools import pairwise

from memory_bank import files, text
from memory_bank.bank import cleaning
from memory_bank.bank.model import Bank
from memory_bank.chats import command_lines
from memory_bank.chats.journal import FILES, NO_OUTPUT, REMARKS, SIGNALS, TRIED, TYPED, Entry
from memory_bank.events import ToolCall
from memory_bank.text import host_formats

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

_PULL_REQUEST_LEAD = "Pull request of "
# An address alone on its line, or as the value of a field named `url`.
_PULL_REQUEST_ADDRESS = r"""(?xm)
    (?: ^[ \t]* | \burl"?:\s*"? )
    ( https://[\w.:-]+/[\w./-]+/(?:pull|pulls|merge_requests|pull-requests)/\d+ )
    (?: " | \s*$ )
"""
_OTHER_BRANCH_FLAGS = ("--head", "-H", "--source-branch", "-s", "--repo", "-R")


def storable(entry: Entry, bank: Bank) -> Entry | None:
    """Return the entry as it may be stored, or None if nothing is left of it.

    A command comes with the kind that its exit code gave, and its whole output.
    """
    if entry.kind in SIGNALS:
        return entry
    if entry.kind in FILES:
        entry = entry._replace(text=storable_path(entry.text, bank))
    elif entry.kind in TRIED:
        entry = _storable_command(entry, bank)
    else:
        entry = _storable_message(entry, bank)
    if not entry.text:
        return None
    if not entry.detail:
        return entry
    return entry._replace(detail=cleaning.clean(entry.detail, bank, MAX_DETAIL_CHARS))


def storable_path(path: str, bank: Bank) -> str:
    """Return a file's path as it may be stored, or "" if it is outside the chat's folders."""
    return path and text.one_line(cleaning.clean(_in_workspace(path, bank), bank))


def without_private_values(entry: Entry, hashes: list[cleaning.ValueHash]) -> Entry:
    """Hide the values that a transcript has marked as private so far, and add those of this entry to `hashes`."""
    if entry.kind in TYPED:
        hashes += cleaning.private_value_hashes(entry.text)
    if not hashes:
        return entry
    text, detail = (cleaning.hide_private_values(each, hashes) for each in (entry.text, entry.detail))
    return entry._replace(text=text, detail=detail)


def command_entry(tool: ToolCall, bank: Bank) -> Entry | None:
    """Return a shell call as an entry, not yet fit to store; None for another tool or a denied command."""
    entry = with_outcome(tool)
    if not entry:
        return None
    entry = entry._replace(text=_with_folder(tool, bank), id=tool.id)
    # Only now is the branch known: a chat's record has just its last one.
    if _may_name_pull_request(entry.text) and (note := _pull_request_line(entry.text, entry.detail, bank.branch)):
        return entry._replace(detail=f"{entry.detail}\n{note}")
    return entry


def with_outcome(tool: ToolCall) -> Entry | None:
    """Return a shell call as `command_entry` does, but without its folder, for a reader that has no bank."""
    if tool.kind != "shell" or tool.outcome == "denied":
        return None
    if tool.outcome in ("passed", "failed"):
        return Entry(tool.outcome, tool.command, tool.output)
    if tool.outcome == "unknown" and not tool.output.strip():
        return Entry("ran", tool.command, NO_OUTPUT)
    return Entry("ran", tool.command)


def read_pull_request(command: str, detail: str) -> tuple[str, str] | None:
    """Return the branch and the address of the pull request that a command's evidence names, if it does."""
    last_line = detail.rpartition("\n")[2]
    if not last_line.startswith(_PULL_REQUEST_LEAD) or not _asks_about_this_branch(command):
        return None
    branch, _, address = last_line.removeprefix(_PULL_REQUEST_LEAD).partition(": ")
    return (branch, address) if re.fullmatch(_PULL_REQUEST_ADDRESS, address) else None


def _may_name_pull_request(command: str) -> bool:
    return " pr " in command or " mr " in command


def _with_folder(tool: ToolCall, bank: Bank) -> str:
    """Return the command, after a `cd` if it did not start in the project's root."""
    if tool.cwd in ("", bank.project):
        return tool.command
    folder = _in_workspace(tool.cwd, bank) or tool.cwd
    if folder == "." or _enters_folder_itself(tool.command, folder):
        return tool.command
    if " " in folder:
        folder = f'"{folder}"'
    return f"cd {folder} && {tool.command}"


def _in_workspace(path: str, bank: Bank) -> str:
    """Return a path relative to the project, as in `../kit/a.css`, or "" if it is outside all the chat's roots."""
    if inside := bank.relative(path):
        return inside
    if not any(files.is_within(path, root) for root in bank.workspace):
        return ""
    return files.relative(os.path.realpath(path), bank.project)


def _enters_folder_itself(command: str, folder: str) -> bool:
    """Return True if the command starts with a `cd` there. Some hosts report the folder that it ended in."""
    if not command.startswith("cd "):
        return False
    words = command.split()
    argument = words[1] if len(words) > 1 else ""
    target = argument.strip("\"';").removeprefix("./").rstrip("/")
    return target.startswith(("/", "~")) or f"/{folder}".endswith(f"/{target}")


def _storable_message(entry: Entry, bank: Bank) -> Entry:
    from memory_bank.chats import messages  # tool hooks do without

    content = messages.typed_text(entry.text) if entry.kind in TYPED else entry.text
    if entry.kind == "answer" and messages.is_hosts_answer(content):
        content = ""
    return entry._replace(text=cleaning.clean(content, bank, MAX_MESSAGE_CHARS))


def _storable_command(entry: Entry, bank: Bank) -> Entry:
    from memory_bank.chats import outcomes  # a hook for a read or an edit does without

    lines = cleaning.clean(_without_file_contents(entry.text), bank, MAX_COMMAND_CHARS).split("\n")
    command = f" {command_lines.NEWLINE} ".join(line.strip() for line in lines if line.strip())
    if len(lines) > 1:  # joining them can bring a secret next to its name
        command = cleaning.clean(command, bank)
    output = text.printable(cleaning.strip_and_shorten(entry.detail, _MOST_SCANNED_CHARS))
    entry = outcomes.with_evidence(entry._replace(text=command, detail=output))
    if entry.kind != "failed" and _may_name_pull_request(command):
        entry = _with_pull_request(entry, output)
    if len(entry.detail) <= WHOLE_ERROR_CHARS:
        return entry
    return entry._replace(detail=outcomes.condense_output(entry.detail))


def _without_file_contents(command: str) -> str:
    """Return the command without the bodies of its here-documents and patches, through which agents write files."""
    command = _without_here_documents(command)
    if "*** " not in command:
        return command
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


def _pull_request_line(command: str, output: str, branch: str) -> str:
    """Return a line of evidence with the branch's pull request, or "" unless the output names just that one."""
    addresses = set(re.findall(_PULL_REQUEST_ADDRESS, output))
    if len(addresses) != 1 or not branch or not _asks_about_this_branch(command):
        return ""
    return f"{_PULL_REQUEST_LEAD}{branch}: {addresses.pop()}"


def _with_pull_request(entry: Entry, output: str) -> Entry:
    """Add the pull request's line, which ends a command's output, to the little that is kept of that output."""
    if not read_pull_request(entry.text, output):
        return entry
    evidence = "" if entry.detail in REMARKS else entry.detail
    last_line = output.rpartition("\n")[2]
    return entry._replace(detail=f"{evidence}\n{last_line}".strip())


def _asks_about_this_branch(command: str) -> bool:
    """Return True for a line that ends up at `gh pr create`, `glab mr view` or the like, naming no other branch."""
    for call in reversed(command_lines.calls(command)):
        if call.role == "git" and call.verb in ("checkout", "switch"):
            return False
        if call.arguments[:1] in (("pr",), ("mr",)):
            return call.folder == "." and _names_no_other_branch(call.arguments[1:])
    return False


def _names_no_other_branch(arguments: tuple[str, ...]) -> bool:
    if any(word.partition("=")[0] in _OTHER_BRANCH_FLAGS for word in arguments):
        return False
    if arguments[:1] != ("view",):
        return arguments[:1] == ("create",)
    # A word that is no flag's value would be the number or the branch of another.
    return all(word.startswith("-") or _takes_value(before) for before, word in pairwise(arguments))


def _takes_value(flag: str) -> bool:
    return flag in ("--json", "--jq", "-q", "--output", "-F")
