"""Making an entry fit to store: redacted, bounded, and relative to the project."""

from memory_bank import text
from memory_bank.bank import cleaning
from memory_bank.bank.model import Bank
from memory_bank.capture.entries import COMMANDS, FILES, NO_OUTPUT, SIGNALS, Entry
from memory_bank.events import ToolCall

MAX_MESSAGE_CHARS = 60_000
MAX_COMMAND_CHARS = 600
WHOLE_ERROR_CHARS = 2_000
MAX_DETAIL_CHARS = 8_000
_MOST_SCANNED_CHARS = 200_000


def storable(entry: Entry, bank: Bank) -> Entry | None:
    """None if nothing is left. A command comes with the kind that its exit code gave, and its whole output."""
    if entry.kind in SIGNALS:
        return entry
    if entry.kind in FILES:
        entry = _file(entry, bank)
    elif entry.kind in COMMANDS:
        entry = _command(entry, bank)
    else:
        entry = _message(entry, bank)
    if not entry.text:
        return None
    return entry._replace(detail=cleaning.clean(entry.detail, bank, MAX_DETAIL_CHARS)) if entry.detail else entry


def command_entry(tool: ToolCall, bank: Bank) -> Entry | None:
    """Not yet fit to store. None for another tool, and for a command that the host says never ran."""
    if tool.kind != "shell" or tool.outcome == "denied":
        return None
    command = _with_folder(tool, bank)
    if tool.outcome in ("passed", "failed"):
        return Entry(tool.outcome, command, tool.output, id=tool.id)
    is_silent = tool.outcome == "unknown" and not tool.output.strip()
    return Entry("ran", command, NO_OUTPUT if is_silent else "", id=tool.id)


def _with_folder(tool: ToolCall, bank: Bank) -> str:
    folder = (bank.relative(tool.cwd) or tool.cwd) if tool.cwd else "."
    if folder == ".":
        return tool.command
    if tool.command.startswith("cd "):
        target = "".join(tool.command.split()[1:2]).strip("\"';").removeprefix("./").rstrip("/")
        # A host whose shell lives on may report the folder that the command ended in.
        if target.startswith(("/", "~")) or f"/{folder}".endswith(f"/{target}"):
            return tool.command
    quoted = f'"{folder}"' if " " in folder else folder
    return f"cd {quoted} && {tool.command}"


def _file(entry: Entry, bank: Bank) -> Entry:
    path = bank.relative(entry.text) if entry.text else None
    return entry._replace(text=text.one_line(cleaning.clean(path or "", bank)))


def _message(entry: Entry, bank: Bank) -> Entry:
    content = entry.text
    if entry.kind == "prompt":
        from memory_bank.capture import prompts

        content = prompts.typed(content)
    return entry._replace(text=cleaning.clean(content, bank, MAX_MESSAGE_CHARS))


def _command(entry: Entry, bank: Bank) -> Entry:
    from memory_bank.capture import chains, outcomes

    lines = cleaning.clean(_without_file_contents(entry.text), bank, MAX_COMMAND_CHARS).split("\n")
    command = f" {chains.NEWLINE} ".join(line.strip() for line in lines if line.strip())
    output = text.printable(cleaning.without_blocks(entry.detail, _MOST_SCANNED_CHARS))
    entry = outcomes.with_evidence(entry._replace(text=command, detail=output))
    if len(entry.detail) <= WHOLE_ERROR_CHARS:
        return entry
    from memory_bank.capture import error_text

    return entry._replace(detail=error_text.condense(entry.detail))


def _without_file_contents(command: str) -> str:
    """Agents write files through here-documents."""
    if "<<" not in command:
        return command
    kept, closing = [], ""
    for line in command.split("\n"):
        if closing:
            closing = "" if line.strip() == closing else closing
            continue
        words = line.replace("<<<", "").partition("<<")[2].lstrip("-").split()
        closing = words[0].strip("\"'\\);") if words else ""
        closing = closing if closing.isidentifier() else ""
        kept.append(f"{line} …" if closing else line)
    return "\n".join(kept)
