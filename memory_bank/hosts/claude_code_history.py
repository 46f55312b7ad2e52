"""Claude Code's past chats: where its transcripts are, and the entries that hooks would have made of them."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, takewhile
from typing import Any

from memory_bank import places
from memory_bank.chats import messages
from memory_bank.chats.journal import NO_OUTPUT, Entry
from memory_bank.hosts import claude_code
from memory_bank.hosts.base import content_blocks, mapping, output_of, parse_time, string
from memory_bank.hosts.histories import FILE_KINDS, MAX_LINE_BYTES, History, Imported, Row, Rows, checkout_of

_MAX_ANCESTORS = 50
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
_NEVER_STARTED = ("<tool_use_error>", "InputValidationError", _INTERRUPTED)
_IN_BACKGROUND = ("Command running in background", "Command was manually backgrounded")


class ClaudeCodeHistory(History):
    def folders(self) -> list[str]:
        return [os.path.join(places.agent_dir(claude_code.HOST.name), "projects")]

    def ran_in(self, path: str, roots: Sequence[str]) -> bool:
        return bool(checkout_of(string(_first_row(path), "cwd"), roots))

    def recognises(self, row: Mapping[str, Any]) -> bool:
        return "sessionId" in row or row.get("type") in ("user", "assistant")

    def chats(self, rows: Rows) -> Iterator[Imported]:
        """Yield the file's chat. Opening rows that name an earlier chat are yielded as a part of that chat."""
        first = _first_row(rows.path)
        last = _last_message(rows.path) or first
        name = os.path.basename(rows.path).removesuffix(".jsonl")
        own_id = string(last, "sessionId") or string(first, "sessionId") or name
        cwd = string(first, "cwd")
        chat = Imported(
            id=own_id,
            host=claude_code.HOST.name,
            entries=(),
            started=parse_time(first.get("timestamp")),
            branch=(string(last, "gitBranch") or string(first, "gitBranch")).removeprefix("HEAD"),
            cwd=cwd,
            may_replay=True,
            ended=parse_time(last.get("timestamp")),
            is_scripted=all(claude_code.is_script(string(row, "entrypoint")) for row in (first, last)),
        )
        folder = _folder_of_parent(rows.path)
        if folder or (name.startswith("agent-") and first.get("isSidechain")):  # older versions have no folder for it
            parent_id = string(first, "sessionId") or os.path.basename(folder)
            yield _with_entries(chat._replace(id=name, parent_id=parent_id, companions=_files_of_chat(folder)), rows)
            return

        companions = _files_of_chat(rows.path.removesuffix(".jsonl"))
        chat = chat._replace(companions=companions)
        earlier_ids = _earlier_chats(rows.path, own_id) if _chat_id_of(first) not in ("", own_id) else []
        yield _with_entries(chat, _rows_of(rows, own_id, earlier_ids, companions))
        for earlier_id in earlier_ids:
            part = chat._replace(id=earlier_id, branch=string(first, "gitBranch").removeprefix("HEAD"))
            yield _with_entries(part, _rows_of(Rows(rows.path), earlier_id, earlier_ids, ()))


HISTORY = ClaudeCodeHistory()


def _with_entries(chat: Imported, rows: Iterable[Row]) -> Imported:
    """Return the chat with its entries, which are read only when they are asked for."""
    reader = Reader()
    return chat._replace(entries=reader.entries(rows), undone=reader.undone, folders=reader.folders)


def _first_row(path: str) -> Row:
    """Return the first row that says where the chat ran."""
    return next((row for row in islice(Rows(path), 200) if row.get("cwd")), {})


def _last_message(path: str) -> Row:
    """Return the last row of the user or the agent. It reads further back each time: a row may be megabytes."""
    with open(path, "rb") as file:
        size = file.seek(0, os.SEEK_END)
        for length in (2**16, 2**20, MAX_LINE_BYTES):
            file.seek(max(size - length, 0))
            for line in reversed(file.read(length).split(b"\n")):
                row = mapping(line.decode("utf-8-sig", errors="replace"))
                if row.get("type") in ("user", "assistant"):
                    return row
    return {}


def _chat_id_of(row: Row) -> str:
    return string(mapping(row.get("forkedFrom")), "sessionId") or string(row, "sessionId")


def _earlier_chats(path: str, own_id: str) -> list[str]:
    """Return the ids of the other chats whose rows the file opens with."""
    named = (_chat_id_of(row) for row in Rows(path) if row.get("type") in ("user", "assistant"))
    opening = takewhile(lambda chat_id: chat_id != own_id, filter(None, named))
    return list(dict.fromkeys(opening))[:_MAX_ANCESTORS]


def _rows_of(rows: Rows, chat_id: str, earlier_ids: Sequence[str], companions: Sequence[str]) -> Iterator[Row]:
    """Yield one chat's rows, with those of its subagents that have no file of their own."""
    filed = {os.path.basename(path) for path in companions}
    for row in rows:
        named = _chat_id_of(row) if earlier_ids else chat_id
        if named != chat_id and (named in earlier_ids or chat_id in earlier_ids):
            continue
        if "data" not in row or (progress := mapping(row["data"])).get("type") != "agent_progress":
            yield row
        elif f"agent-{string(progress, 'agentId')}.jsonl" not in filed:
            yield {**row, **mapping(progress.get("message")), "isSidechain": True}


def _folder_of_parent(path: str) -> str:
    """Return `ID` of `ID/subagents/agent-1.jsonl`, with either slash, and "" for any other file."""
    inside = re.fullmatch(r"(.+)[/\\]subagents[/\\](?:workflows[/\\].+|[^/\\]+)", os.path.abspath(path))
    return inside[1] if inside else ""


def _files_of_chat(folder: str) -> list[str]:
    """Return a chat's transcript and its subagents'. The first lies beside the folder that holds the others."""
    if not folder:
        return []
    escaped = glob.escape(folder)
    return [*glob.glob(f"{escaped}.jsonl"), *sorted(glob.glob(f"{escaped}/subagents/**/*.jsonl", recursive=True))]


class Reader:
    """Turns a transcript's rows into entries."""

    def __init__(self) -> None:
        self.folders: dict[str, str] = {}  # by an entry's id, where its command ran
        self.undone: set[int] = set()  # the positions of the entries that the user rewound
        self._position = 0  # of the next entry
        self._prompt_ids: set[str] = set()
        self._turn_starts: dict[tuple[str, str], int] = {}  # by the chat, and the row that the turn's prompt follows
        self._calls: dict[str, Row] = {}  # those that await their result
        self._queue = _PromptQueue()
        self._pending_answer: list[Entry] = []  # held back, since a turn's running commentary is not its answer
        self._has_worked_since = False
        self._awaits_built_in = False

    def entries(self, rows: Iterable[Row]) -> Iterator[Entry]:
        for row in rows:
            for entry in self._of_row(row):
                self._position += 1
                yield entry
        yield from self._end_turn()
        yield from self._queue.leftovers()

    def _of_row(self, row: Row) -> Iterator[Entry]:
        kind = row.get("type")
        if kind == "queue-operation":
            yield from self._queue.operate(string(row, "operation"), _prompt(row, row.get("content")))
        elif kind == "attachment":
            yield from self._of_attachment(row)
        elif kind in ("user", "assistant") and not row.get("isCompactSummary"):
            blocks = content_blocks(row)
            yield from self._of_tools(row, blocks)
            if row.get("isSidechain"):
                return
            if kind == "user":
                yield from self._of_user(row, blocks)
            else:
                self._note_answer(row, blocks)

    def _of_attachment(self, row: Row) -> Iterator[Entry]:
        attachment = mapping(row.get("attachment"))
        is_typed = attachment.get("commandMode") in (None, "prompt") and not attachment.get("isMeta")
        if attachment.get("type") == "queued_command" and is_typed and not row.get("isSidechain"):
            yield from self._queue.deliver(_prompt(row, attachment.get("prompt")))

    def _of_user(self, row: Row, blocks: list[Row]) -> Iterator[Entry]:
        said = "\n".join(_texts(blocks))
        is_built_in = self._awaits_built_in and said.startswith("<command-name>")
        self._awaits_built_in = said.startswith(_BEFORE_BUILT_IN)
        if not said or (row.get("isMeta") and not said.startswith(_STOP_FEEDBACK)):
            return
        if said.startswith(_INTERRUPTED) and self._has_worked_since:
            self._pending_answer = []
        yield from self._end_turn()
        prompt = _prompt(row, blocks)
        asks_nothing = is_built_in and not messages.without_command(prompt.text)
        started = self._queue.start_turn(prompt)
        yield from started[:-1]  # these were handed to the turn before
        if prompt.text and not row.get("isMeta"):
            self._note_turn(row, blocks)
        if not asks_nothing:
            yield from started[-1:]

    def _note_turn(self, row: Row, blocks: list[Row]) -> None:
        """Note where a turn starts. If an earlier prompt has the same parent, the user has rewound all since that."""
        row_id = string(row, "uuid")
        is_tool_result = any(block.get("type") == "tool_result" for block in blocks)
        if is_tool_result or "parentUuid" not in row or row_id in self._prompt_ids:  # a row may be written twice
            return
        self._prompt_ids.add(row_id)
        # A logical parent leads across a compaction.
        parent = string(row, "sessionId"), string(row, "parentUuid", "logicalParentUuid")
        self.undone.update(range(self._turn_starts.get(parent, self._position), self._position))
        self._turn_starts[parent] = self._position

    def _note_answer(self, row: Row, blocks: list[Row]) -> None:
        if mapping(row.get("message")).get("model") == "<synthetic>" or row.get("isApiErrorMessage"):
            return
        for block in blocks:
            if block.get("type") == "tool_use":
                self._has_worked_since = True
            elif words := string(block, "text").strip():
                if self._has_worked_since:
                    self._pending_answer = []
                self._has_worked_since = False
                self._pending_answer.append(_with_row_id(Entry("answer", words), row))

    def _end_turn(self) -> list[Entry]:
        answers, self._pending_answer = self._pending_answer, []
        return answers

    def _of_tools(self, row: Row, blocks: list[Row]) -> Iterator[Entry]:
        for block in blocks:
            if block.get("type") == "tool_use":
                self._calls[string(block, "id")] = block
            elif block.get("type") == "tool_result":
                call = self._calls.pop(string(block, "tool_use_id"), {})
                if entry := _tool_entry(call, block, mapping(row.get("toolUseResult"))):
                    entry = _with_row_id(entry, row)
                    if entry.id:
                        self.folders[entry.id] = string(row, "cwd")
                    yield entry
                yield from claude_code.replies_in_result(row, block)


def _texts(blocks: list[Row]) -> list[str]:
    return [words for block in blocks if (words := string(block, "text").strip())]


def _prompt(row: Row, content: object) -> Entry:
    """Return the prompt in a row. Its text is empty if the host wrote all of it."""
    typed = map(messages.typed_text, _texts(content_blocks({"message": {"content": content}})))
    return _with_row_id(Entry("prompt", "\n".join(filter(None, typed))), row)


def _with_row_id(entry: Entry, row: Row) -> Entry:
    """Return the entry with its row's id and time, and marked if the row is a subagent's."""
    row_id = string(mapping(row.get("forkedFrom")), "messageUuid") or string(row, "uuid")
    if row.get("type") == "queue-operation":  # these have no id, and a fork may replay them too
        row_id = string(row, "timestamp")
    moment = parse_time(row.get("timestamp"))
    return Entry(entry.kind, entry.text, entry.detail, time=moment, id=row_id, by_subagent=bool(row.get("isSidechain")))


def _tool_entry(call: Row, result: Row, details: Row) -> Entry | None:
    """Return the entry for a finished tool call, or None if it is not worth recording."""
    kind = claude_code.HOST.tool_kinds.get(string(call, "name"), "other")
    if kind == "shell":
        return _command_entry(call, result, details)
    if kind in FILE_KINDS and not result.get("is_error"):
        return Entry(FILE_KINDS[kind], string(mapping(call.get("input")), "file_path", "notebook_path"))
    return None


def _command_entry(call: Row, result: Row, details: Row) -> Entry:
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
    if message.startswith(_NEVER_STARTED):
        return Entry("ran", command, NO_OUTPUT)
    return Entry("failed", command, output)


class _PromptQueue:
    """Prompts typed while Claude Code was working. Each may show in three rows, and is kept once.

    It is queued (`enqueue`), and then handed to the running turn (`remove`, and in later versions a `queued_command`
    too), sent as the next turn (`dequeue`, then a user's row), or taken back into the editor (`popAll`).
    """

    def __init__(self) -> None:
        self._waiting: list[Entry] = []
        self._removed_texts: list[str] = []  # at a `remove`, so another row may yet bring the same words
        self._delivered = 0  # by a row whose `remove` is still to come
        self._was_dequeued = False

    def operate(self, operation: str, prompt: Entry) -> list[Entry]:
        """Apply a `queue-operation` row, and return the prompts that it hands to the agent."""
        was_dequeued, self._was_dequeued = self._was_dequeued, operation == "dequeue"
        if operation == "enqueue":
            self._delivered = 0
            if was_dequeued:  # one that could not be sent is put back, at times dozens of times
                self._drop_waiting(prompt)
            if _is_for_the_agent(prompt.text):
                self._waiting.append(prompt)
        elif operation == "popAll":
            self._waiting = []
        elif operation == "remove":
            return self._remove(prompt.text)
        return []

    def _remove(self, named: str) -> list[Entry]:
        if self._delivered:
            self._delivered -= 1
            return []
        removed = [each for each in self._waiting if named in ("", each.text)][:1]
        for each in removed:
            self._waiting.remove(each)
            self._removed_texts.append(each.text)
        return removed

    def deliver(self, prompt: Entry) -> list[Entry]:
        """Return the prompt of a `queued_command` row, unless an earlier row gave it."""
        if prompt.text in self._removed_texts:
            self._removed_texts.remove(prompt.text)
            return []
        if not _is_for_the_agent(prompt.text):
            return []
        self._delivered += self._drop_waiting(prompt)
        return [prompt]

    def start_turn(self, prompt: Entry) -> list[Entry]:
        """Return the prompt of a user's row, after any that were handed over with no row of their own."""
        if not prompt.text:
            return []
        if self._drop_waiting(prompt):
            return [prompt]
        given, self._removed_texts = self._removed_texts, []
        if prompt.text in given:
            return []
        return [*self.leftovers(), prompt]

    def _drop_waiting(self, prompt: Entry) -> int:
        """Drop the waiting prompts that this one contains, and return how many there were."""
        before = len(self._waiting)
        self._waiting = [each for each in self._waiting if f"\n{each.text}\n" not in f"\n{prompt.text}\n"]
        return before - len(self._waiting)

    def leftovers(self) -> list[Entry]:
        waiting, self._waiting = self._waiting, []
        return waiting


def _is_for_the_agent(words: str) -> bool:
    """Return False for a background task's notice, and for a command to Claude Code itself."""
    if "task_id" in mapping(words):
        return False
    return bool(messages.without_command(words) or messages.task_command(words))
