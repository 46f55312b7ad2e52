"""The rows of a Claude Code transcript as the entries that its hooks would have given."""

from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

from memory_bank.capture import prompts
from memory_bank.capture.entries import NO_OUTPUT, Entry
from memory_bank.hosts.claude_code import dialogs
from memory_bank.hosts.claude_code.queued import Queue
from memory_bank.hosts.claude_format.events import output_of
from memory_bank.hosts.imported import moment
from memory_bank.hosts.payloads import content_blocks, mapping, string

Row = Mapping[str, Any]

_SHELL_TOOLS = ("Bash", "PowerShell", "Monitor")
_EDITING_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_INTERRUPTED = "[Request interrupted"
_STOP_FEEDBACK = "Stop hook feedback:"
_BEFORE_BUILT_IN = ("<local-command-caveat>", "Caveat: The messages below")  # a command that no model gets
_EXIT_CODES = ("Exit code", "Error: Exit code")
# How Claude Code's own message opens, for a command that the user, a rule or a hook kept from running.
_REFUSED = (
    *("The user doesn't want to", "User rejected", "Tool use was rejected"),
    *("Permission to use", "Permission for this", "Claude requested permissions", "This command requires approval"),
    *("This Bash command contains", "PreToolUse:", "Hook PreToolUse", "Blocked by hook"),
)
_CALLED_OFF = ("<tool_use_error>", "InputValidationError", _INTERRUPTED)
_IN_BACKGROUND = ("Command running in background", "Command was manually backgrounded")


class Reader:
    def __init__(self) -> None:
        self.folders: dict[str, str] = {}  # by an entry's id, where its command ran
        self._calls: dict[str, Row] = {}  # those that await their result
        self._queue = Queue()
        self._last_words: list[Entry] = []  # held back, since a turn's running commentary is not its answer
        self._has_worked_since = False
        self._awaits_built_in = False

    def entries(self, rows: Iterable[Row], undone: Container[str] = ()) -> Iterator[Entry]:
        for row in rows:
            if string(row, "uuid") not in undone:
                yield from self._of_row(row)
            elif _is_prompt(row):
                self._queue.drop_waiting(_prompt(row, content_blocks(row)))
        yield from self._end_turn()
        yield from self._queue.leftovers()

    def _of_row(self, row: Row) -> Iterator[Entry]:
        kind = row.get("type")
        if kind == "queue-operation":
            yield from self._queue.operate(string(row, "operation"), _prompt(row, row.get("content")))
        elif kind == "attachment":
            yield from self._attached(row)
        elif kind in ("user", "assistant") and not row.get("isCompactSummary"):
            yield from self._of_tools(row)
            if row.get("isSidechain"):
                return
            if kind == "user":
                yield from self._of_user(row)
            else:
                self._note_words(row)

    def _attached(self, row: Row) -> Iterator[Entry]:
        attachment = mapping(row.get("attachment"))
        is_typed = attachment.get("commandMode") in (None, "prompt") and not attachment.get("isMeta")
        if attachment.get("type") == "queued_command" and is_typed and not row.get("isSidechain"):
            yield from self._queue.deliver(_prompt(row, attachment.get("prompt")))

    def _of_user(self, row: Row) -> Iterator[Entry]:
        said = "\n".join(_texts(row))
        is_built_in = self._awaits_built_in and said.startswith("<command-name>")
        self._awaits_built_in = said.startswith(_BEFORE_BUILT_IN)
        if not said or (row.get("isMeta") and not said.startswith(_STOP_FEEDBACK)):
            return
        if said.startswith(_INTERRUPTED) and self._has_worked_since:
            self._last_words = []
        yield from self._end_turn()
        prompt = _prompt(row, content_blocks(row))
        asks_nothing = is_built_in and not prompts.without_command(prompt.text)
        for entry in self._queue.start_turn(prompt):
            if not (asks_nothing and entry is prompt):
                yield entry

    def _note_words(self, row: Row) -> None:
        if mapping(row.get("message")).get("model") == "<synthetic>" or row.get("isApiErrorMessage"):
            return
        for block in content_blocks(row):
            if block.get("type") == "tool_use":
                self._has_worked_since = True
            elif words := string(block, "text").strip():
                if self._has_worked_since:
                    self._last_words = []
                self._has_worked_since = False
                self._last_words.append(_stamped(Entry("answer", words), row))

    def _end_turn(self) -> list[Entry]:
        answers, self._last_words = self._last_words, []
        return answers

    def _of_tools(self, row: Row) -> Iterator[Entry]:
        for block in content_blocks(row):
            if block.get("type") == "tool_use":
                self._calls[string(block, "id")] = block
            elif block.get("type") == "tool_result":
                call = self._calls.pop(string(block, "tool_use_id"), {})
                if entry := _finished(call, block, mapping(row.get("toolUseResult"))):
                    entry = _stamped(entry, row)
                    if entry.id:
                        self.folders[entry.id] = string(row, "cwd")
                    yield entry
                yield from dialogs.in_result(row, block)


def undone_ids(rows: Iterable[Row]) -> set[str]:
    """Return the ids of the rows that the user rewound: a prompt whose parent has a later one, and all below it."""
    children: dict[str, list[str]] = {}
    prompts_under: dict[tuple[str, str], list[str]] = {}
    for row in rows:
        row_id = string(row, "uuid")
        if not row_id or "parentUuid" not in row:
            continue
        parent = string(row, "parentUuid", "logicalParentUuid")  # the second leads across a compaction
        children.setdefault(parent, []).append(row_id)
        if _is_prompt(row):
            prompts_under.setdefault((string(row, "sessionId"), parent), []).append(row_id)
    waiting = [row_id for ids in prompts_under.values() for row_id in ids if row_id != ids[-1]]
    undone = set()
    while waiting:
        row_id = waiting.pop()
        undone.add(row_id)
        waiting += children.pop(row_id, [])
    return undone


def _is_prompt(row: Row) -> bool:
    if row.get("type") != "user" or any(map(row.get, ("isMeta", "isSidechain", "isCompactSummary"))):
        return False
    blocks = content_blocks(row)
    return all(block.get("type") != "tool_result" for block in blocks) and bool(_prompt(row, blocks).text)


def _texts(row: Row) -> list[str]:
    found = (string(block, "text").strip() for block in content_blocks(row))
    return list(filter(None, found))


def _prompt(row: Row, content: object) -> Entry:
    """Its text is empty if the host wrote it all."""
    typed = map(prompts.typed, _texts({"message": {"content": content}}))
    return _stamped(Entry("prompt", "\n".join(filter(None, typed))), row)


def _stamped(entry: Entry, row: Row) -> Entry:
    row_id = string(mapping(row.get("forkedFrom")), "messageUuid") or string(row, "uuid")
    if row.get("type") == "queue-operation":  # these have no id, and a fork may replay them too
        row_id = string(row, "timestamp")
    return entry._replace(time=moment(row.get("timestamp")), id=row_id, by_subagent=bool(row.get("isSidechain")))


def _finished(call: Row, result: Row, details: Row) -> Entry | None:
    name = string(call, "name")
    arguments = mapping(call.get("input"))
    if name in _SHELL_TOOLS:
        return _command(call, result, details)
    if result.get("is_error"):
        return None
    path = string(arguments, "file_path", "notebook_path")
    if name == "Read":
        return Entry("read", path)
    if name in _EDITING_TOOLS:
        return Entry("edit", path)
    return None


def _command(call: Row, result: Row, details: Row) -> Entry:
    arguments = mapping(call.get("input"))
    command = string(arguments, "command")
    output = output_of(result.get("content"))
    is_detached = arguments.get("run_in_background") or details.get("backgroundTaskId") or call["name"] == "Monitor"
    if is_detached or output.startswith(_IN_BACKGROUND):
        return Entry("ran", command, NO_OUTPUT)
    if details.get("interrupted") or (output.startswith(_EXIT_CODES) and _INTERRUPTED in output[:100]):
        return Entry("ran", command)
    if not result.get("is_error"):
        return Entry("passed", command, output)
    message = output.removeprefix("Error: ")
    if message.startswith(_REFUSED):
        return Entry("refused", command)
    if message.startswith(_CALLED_OFF):
        return Entry("ran", command, NO_OUTPUT)
    return Entry("failed", command, output)
