"""Codex's past chats, which it calls rollouts: where they are, which rows are a chat's own, and what its tools did."""

import glob
import json
import os
import re
import shlex
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from memory_bank import files, git, places
from memory_bank.chats import messages
from memory_bank.chats.journal import NO_OUTPUT, Entry
from memory_bank.hosts import codex, patches
from memory_bank.hosts.base import mapping, native_path, output_of, parse_time, sequence, string
from memory_bank.hosts.histories import History, Imported, Row, Rows, checkout_of, is_gone
from memory_bank.text import host_formats

_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_FOLDER_NAMES = ("sessions", "archived_sessions")
_FIRST_OWN_ROW = "subagent_history_start_ordinal"
_MAX_DEPTH = 16
_OPENING_ROWS = 20
_MAX_NEIGHBOURS = 200
_EXIT_CODE = re.compile(r"(?m)^(?:Process exited with code |Exit code: )(-?\d{1,10})\b")
_SESSION = re.compile(r"(?m)^Process running with session ID (\d+)")
_REFUSAL = re.compile(r"Rejected\(|rejected by user|rejected: |blocked by (?:policy|PreToolUse)|approval policy is ")
_STRING = r""" "(?: [^"\\\n] | \\. )*+" | '(?: [^'\\\n] | \\. )*+' | `(?: [^`\\] | \\. )*+` """
# Example: `cmd: "make test"`, or any other string in JavaScript.
_SCRIPT_STRING = re.compile(
    rf"""(?P<is_command> \bcmd \s*:\s* | "cmd" \s*:\s* )? (?P<string> {_STRING})""", re.X | re.S
)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_SHELL_TOOLS = ("exec_command", "shell", "shell_command", "container.exec", "local_shell")
_PATCH_TOOLS = ("apply_patch", "applypatch")
_KILLED = -1  # Codex gives this code to what it stops, as it does at the end of a chat
_INTERRUPT = "\x03"
_KEPT_OUTPUT_CHARS = 200_000
_TURN_ENDS = ("task_complete", "turn_complete", "turn_aborted")


class CodexHistory(History):
    pattern = "**/*.jsonl"

    def folders(self) -> list[str]:
        home = places.agent_dir(codex.HOST.name)
        return [os.path.join(home, name) for name in _FOLDER_NAMES]

    def ran_in(self, path: str, roots: Sequence[str]) -> bool:
        meta = _session_meta(path)
        return bool(checkout_of(string(meta, "cwd"), roots)) and not _ran_in_deleted_clone(meta, roots)

    def recognises(self, row: Mapping[str, Any]) -> bool:
        return "payload" in row

    def chats(self, rows: Rows) -> Iterator[Imported]:
        if _is_background(rows.path):
            return
        meta = _session_meta(rows.path)
        cwd = native_path(string(meta, "cwd"))
        parent_id = _top_chat_id(rows.path, meta)
        parents_file = _replayed_rollout(rows.path, meta)
        tools = _ToolReader(cwd)
        reader = _Reader(tools)
        yield Imported(
            id=string(meta, "id") or os.path.basename(rows.path).removesuffix(".jsonl"),
            host=codex.HOST.name,
            entries=reader.entries(_own_rows(rows, meta, parents_file)),
            started=parse_time(meta.get("timestamp")),
            branch=string(mapping(meta.get("git")), "branch"),
            cwd=cwd,
            is_subagent=bool(parent_id) or "subagent" in mapping(meta.get("source")),
            parent_id=parent_id,
            parents_file=parents_file,
            folders=tools.folders,
            undone=reader.undone,
            is_scripted=string(meta, "originator") in codex.SCRIPT_ORIGINATORS,
        )


HISTORY = CodexHistory()


def _ran_in_deleted_clone(meta: Row, roots: Sequence[str]) -> bool:
    """Return True if the chat's folder is gone, and was a clone of another repository inside this project."""
    cwd = string(meta, "cwd")
    remote = string(mapping(meta.get("git")), "repository_url")
    if not remote or cwd in roots or not is_gone(cwd):
        return False
    repository = git.find(roots[0])
    return repository is not None and _repository_name(remote) != _repository_name(repository.origin_url())


def _repository_name(url: str) -> str:
    return os.path.basename(url.rstrip("/")).removesuffix(".git").lower()


def _session_meta(path: str) -> Row:
    """Return the rollout's description of itself. A fork repeats its parent's after its own."""
    first = next((row for row in islice(Rows(path), 5) if row.get("type") == "session_meta"), {})
    return {"timestamp": first.get("timestamp"), **mapping(first.get("payload"))}


def _top_chat_id(path: str, meta: Row) -> str:
    """Return the id of the user's chat under which a subagent ran, however deep, or "" for any other rollout."""
    top = ""
    for _ in range(_MAX_DEPTH):
        parent = _parent_id(meta)
        if not parent:
            break
        if string(meta, "session_id") not in ("", string(meta, "id")):
            return string(meta, "session_id")
        top = parent
        parents_file = _rollout_of(parent, path)
        meta = _session_meta(parents_file) if parents_file else {}
    return top


def _parent_id(meta: Row) -> str:
    spawn = mapping(mapping(mapping(meta.get("source")).get("subagent")).get("thread_spawn"))
    return string(meta, "parent_thread_id") or string(spawn, "parent_thread_id")


def _rollout_of(thread: str, near: str) -> str:
    """Return a thread's file: in the same tree as `near`, in Codex's folders, or renamed and lying beside `near`."""
    beside = os.path.dirname(os.path.abspath(near))
    trees = [folder for folder in files.ancestors(beside) if os.path.basename(folder) in _FOLDER_NAMES]
    name = f"*{glob.escape(thread)}.jsonl"
    for tree in dict.fromkeys([*trees[:1], *HISTORY.folders()]):
        for pattern in (f"*/*/*/{name}", name):  # by year, month and day, or archived
            if found := glob.glob(f"{glob.escape(tree)}/{pattern}"):
                return found[0]
    named = glob.glob(f"{glob.escape(beside)}/{name}")
    neighbours = glob.glob(f"{glob.escape(beside)}/*.jsonl")[:_MAX_NEIGHBOURS]
    candidates = filter(os.path.isfile, [*named, *neighbours])
    return next((path for path in candidates if _session_meta(path).get("id") == thread), "")


def _has_image(item: Row) -> bool:
    return any(mapping(block).get("type") == "input_image" for block in sequence(item.get("content")))


def _is_background(path: str) -> bool:
    """Return True if Codex ran this thread for itself, with no user."""
    items = (mapping(row.get("payload")) for row in islice(Rows(path), _OPENING_ROWS))
    for item in (item for item in items if item.get("role") == "user"):
        if _message_text(item):
            return False
        if any(messages.is_background_task(string(mapping(block), "text")) for block in sequence(item.get("content"))):
            return True
    return False


def _replayed_rollout(path: str, meta: Row) -> str:
    """Return the parent's file if only it can tell which rows this one replays, and otherwise ""."""
    parent = string(meta, "forked_from_id") or _parent_id(meta)
    # A history base points to the parent's rows instead of repeating them.
    if not parent or meta.get("history_base") or isinstance(meta.get(_FIRST_OWN_ROW), int):
        return ""
    parents_file = _rollout_of(parent, path)
    return parents_file if parents_file and not os.path.samefile(parents_file, path) else ""


def _own_rows(rows: Rows, meta: Row, parents_file: str) -> Iterable[Row]:
    """Return the rows that were not replayed from a parent whose file is still there."""
    first_own = meta.get(_FIRST_OWN_ROW)
    if isinstance(first_own, int):
        return (row for row in rows if not isinstance(row.get("ordinal"), int) or row["ordinal"] >= first_own)
    if not parents_file:
        return rows
    return _after_replay(iter(rows), Rows(parents_file), parse_time(meta.get("timestamp")))


def _after_replay(rows: Iterator[Row], parents_rows: Iterable[Row], forked_at: float) -> Iterator[Row]:
    """Yield a fork's rows from the first one that does not repeat its parent's."""
    times: dict[int | None, deque[float]] = defaultdict(deque)
    for row in parents_rows:
        if (step := _replay_key(row)) is not None:
            times[step].append(parse_time(row.get("timestamp")))
    for row in rows:
        step = _replay_key(row)
        if step is None:
            continue
        # The parent may have gone on to say the same thing. A replay may be stamped anew.
        if times[step]:
            in_parent = times[step].popleft()
            if not forked_at or in_parent <= forked_at or in_parent == parse_time(row.get("timestamp")):
                continue
        yield row
        break
    yield from rows


def _replay_key(row: Row) -> int | None:
    """Return a hash of a message or a tool call that is the same in a replay, or None for any other row."""
    item = mapping(row.get("payload"))
    if row.get("type") != "response_item":
        return None
    if item.get("type") in _CALLS:
        return hash(json.dumps([item.get(key) for key in ("call_id", "arguments", "input", "action")]))
    words = _message_text(item)
    return hash((item["role"], words)) if words else None


def _message_text(item: Row) -> str:
    """Return the words of the user or the agent in an item, without what Codex sends in their names."""
    if item.get("type") != "message" or item.get("role") not in ("user", "assistant"):
        return ""
    texts = [string(mapping(block), "text").strip() for block in sequence(item.get("content"))]
    if item["role"] == "user":
        return "\n".join(filter(None, (messages.typed_text(text) for text in texts if not _frames_image(text))))
    return "\n".join(text for text in texts if text and not _is_from_another_agent(text))


def _frames_image(text: str) -> bool:
    return text in ("<image>", "</image>") or (text.startswith("<image name=") and text.endswith(">"))


def _is_from_another_agent(text: str) -> bool:
    return text.startswith("<subagent_notification>") or {"author", "recipient"} <= mapping(text).keys()


class Result(NamedTuple):
    """What Codex told its model about a command or a patch."""

    output: str
    code: int | None = None
    session: str = ""  # of a command that is still running
    is_refusal: bool = False


def parse_result(response: object) -> Result:
    """Parse a tool's result. Only Codex's own heading counts, since a command may print anything."""
    text = output_of(response) or string(mapping(response), "content")
    wrapped = mapping(response) or mapping(text)
    code = mapping(wrapped.get("metadata")).get("exit_code", wrapped.get("exit_code"))
    if isinstance(code, int):
        return Result(string(wrapped, "output"), code)
    heading, has_output, output = text.partition("Output:\n")
    if exited := _EXIT_CODE.search(heading):
        return Result(output, int(exited[1]))
    if running := _SESSION.search(heading):
        return Result(output, session=running[1])
    if has_output:
        return Result(output)
    return Result(text, is_refusal=bool(_REFUSAL.search(text)))


def _patch_succeeded(result: Result) -> bool:
    """Return True if a call of the patch tool succeeded."""
    if result.code is not None:
        return result.code == 0
    return patches.reports_success(result.output)


def _script_patches(script: str) -> Iterator[str]:
    """Yield the patches that are spelt out in a script for the `exec` tool."""
    for found in _SCRIPT_STRING.finditer(script):
        if host_formats.PATCH_BEGIN in found["string"]:
            yield _string_literal_value(found["string"])


def _script_commands(script: str) -> Iterator[str]:
    for found in _SCRIPT_STRING.finditer(script):
        is_template = found["string"].startswith("`") and "${" in found["string"]
        if found["is_command"] and not is_template and host_formats.PATCH_BEGIN not in found["string"]:
            yield _string_literal_value(found["string"])


def _string_literal_value(literal: str) -> str:
    try:
        return str(json.loads(literal))
    except ValueError:
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), literal[1:-1])


@dataclass
class _Command:
    id: str
    text: str
    cwd: str
    output: str = ""
    was_interrupted: bool = False


class _ToolReader:
    """Turns a rollout's tool calls into entries for files and commands.

    A tool's result says what happened. Newer versions also write an event, which is the only word on what a script did
    or on a command that ended unwatched. Whichever of the two comes first counts.
    """

    def __init__(self, cwd: str) -> None:
        self.cwd = cwd
        self.folders: dict[str, str] = {}  # by an entry's id, where its command ran
        self._calls: dict[str, Row] = {}  # those that await their result
        self._commands: dict[str, _Command] = {}  # those that have not ended, by the id of their call
        self._sessions: dict[str, _Command] = {}
        self._unrecorded: dict[str, _Command] = {}  # running, and not in the record yet
        self._ended: set[str] = set()
        self._has_patch_events = False
        self._has_command_events = False

    def call(self, item: Row) -> None:
        call_id = string(item, "call_id", "id")
        arguments = _arguments(item)
        self._calls[call_id] = item
        self._ended.discard(call_id)
        if string(item, "name") in ("", *_SHELL_TOOLS) and (text := _command_text(arguments)):
            folder = os.path.join(self.cwd, string(arguments, "workdir", "working_directory"))
            self._commands[call_id] = _Command(call_id, text, folder)
        elif _INTERRUPT in string(arguments, "chars") and (command := self._polled(arguments)):
            command.was_interrupted = True

    def _polled(self, arguments: Row) -> _Command | None:
        """Return the running command that a `write_stdin` call is about."""
        return self._sessions.get(str(arguments.get("session_id")))

    def result(self, item: Row) -> Iterator[Entry]:
        call_id = string(item, "call_id")
        call = self._calls.pop(call_id, None)
        if call is None or call_id in self._ended:
            return
        name = string(call, "name")
        arguments = _arguments(call)
        result = parse_result(item.get("output"))
        if call_id in self._commands:
            yield from self._add_result(self._commands[call_id], result)
        elif name == "write_stdin" and (command := self._polled(arguments)):
            if result.code is not None or result.session:  # else the poll failed, not the command
                yield from self._add_result(command, result)
        elif name in _PATCH_TOOLS and _patch_succeeded(result):
            yield from patches.entries(string(call, "input") or string(arguments, "input", "patch"), self.cwd)
        elif name == "exec":
            yield from self._script(call_id, string(call, "input"), output_of(item.get("output")))

    def _script(self, call_id: str, script: str, output: str) -> Iterator[Entry]:
        """Yield what an `exec` script's text spells out, if the rollout has no events that say what it did."""
        if output.startswith(("Script failed", "Script terminated", "aborted")) or parse_result(output).is_refusal:
            return
        if not self._has_patch_events and "verification failed" not in output:
            for source in _script_patches(script):
                yield from patches.entries(source, self.cwd)
        if not self._has_command_events:
            for text in _script_commands(script):
                yield self._entry(_Command(call_id, text, self.cwd), Result(""))

    def _add_result(self, command: _Command, result: Result) -> Iterator[Entry]:
        """Add output to a command, and yield its entries if it has now ended."""
        if command.id in self._ended:
            return
        command.output = (command.output + result.output)[-_KEPT_OUTPUT_CHARS:]
        if result.session:
            if self._sessions.get(result.session) is not command:
                self._sessions[result.session] = self._unrecorded[command.id] = command
            return
        self._end(command.id)
        edits = patches.applied_by_command(command.text, command.cwd, command.output)
        yield from edits
        if not edits or not patches.ends_with_patch(command.text):
            yield self._entry(command, result._replace(output=command.output))

    def _end(self, call_id: str) -> None:
        self._ended.add(call_id)
        self._commands.pop(call_id, None)
        self._unrecorded.pop(call_id, None)

    def event(self, payload: Row) -> Iterator[Entry]:
        item = mapping(payload.get("item")) or payload
        call_id = string(item, "call_id", "id")
        if item.get("type") in ("FileChange", "patch_apply_end"):
            self._has_patch_events = True
            yield from self._changed(call_id, item)
        elif item.get("type") in ("CommandExecution", "exec_command_end"):
            self._has_command_events = True
            yield from self._executed(call_id, item)

    def _changed(self, call_id: str, item: Row) -> Iterator[Entry]:
        changes = mapping(item.get("changes"))
        if not changes or call_id in self._ended:
            return
        self._end(call_id)
        if item.get("status") != "completed" and not item.get("success"):
            return
        for path, change in changes.items():
            moved_to = string(mapping(change), "move_path")
            is_deleted = mapping(change).get("type") == "delete"
            if is_deleted or moved_to:
                yield Entry("delete", os.path.join(self.cwd, path))
            if not is_deleted:
                yield Entry("edit", os.path.join(self.cwd, moved_to or path))

    def _executed(self, call_id: str, item: Row) -> Iterator[Entry]:
        if call_id in self._ended or item.get("source") == "user_shell":
            return
        code = item.get("exit_code")
        is_refusal = item.get("status") == "declined"
        command = self._commands.get(call_id)
        if command and not is_refusal and code in (None, _KILLED):
            return  # its result says more
        folder = string(item, "cwd")
        command = command or _Command(
            call_id, _command_text(item), host_formats.file_uri_path(folder) or folder or self.cwd
        )
        if is_refusal or not isinstance(code, int):
            code = None
        command.output = ""
        yield from self._add_result(command, Result(string(item, "aggregated_output"), code, is_refusal=is_refusal))
        for part in map(mapping, sequence(item.get("parsed_cmd"))):
            if code == 0 and part.get("type") == "read" and string(part, "path"):
                yield Entry("read", os.path.join(command.cwd, part["path"]))

    def still_running(self) -> Iterator[Entry]:
        """Yield the commands that are left in the background at the end of a turn."""
        for command in self._unrecorded.values():
            yield self._entry(command, Result(""))
        self._unrecorded.clear()

    def _entry(self, command: _Command, result: Result) -> Entry:
        self.folders[command.id] = os.path.normpath(command.cwd)
        if result.is_refusal:
            return Entry("refused", command.text, id=command.id)
        was_stopped = result.code == _KILLED or (result.code and command.was_interrupted)
        if result.code is None or was_stopped:
            return Entry("ran", command.text, NO_OUTPUT, id=command.id)
        if result.code == 0:
            return Entry("passed", command.text, result.output, id=command.id)
        return Entry("failed", command.text, result.output or f"Exit code {result.code}", id=command.id)


def _arguments(call: Row) -> Row:
    return mapping(call.get("arguments") or call.get("action"))


def _command_text(arguments: Row) -> str:
    """Return a command as one line. It is given as text, or as words such as `["bash", "-lc", "make test"]`."""
    if command := string(arguments, "cmd", "command"):
        return command
    words = [word for word in sequence(arguments.get("command")) if isinstance(word, str)]
    if len(words) > 2 and words[-2] in ("-lc", "-c", "-Command") and _is_shell(words[0]):
        return words[-1]
    if any(word.startswith(host_formats.PATCH_BEGIN) for word in words):
        return " ".join(words)
    return shlex.join(words)


def _is_shell(program: str) -> bool:
    return program.lower().removesuffix(".exe").endswith(("sh", "powershell"))


class _Reader:
    """Turns a rollout's rows into entries."""

    def __init__(self, tools: _ToolReader) -> None:
        self.undone: set[int] = set()  # the positions of the entries that the user rolled back
        self._position = 0  # of the next entry
        self._turn_starts: list[int] = []
        self._tools = tools
        self._pending_answer: list[Entry] = []  # held back: older versions do not mark a turn's running commentary

    def entries(self, rows: Iterable[Row]) -> Iterator[Entry]:
        for row in rows:
            when = parse_time(row.get("timestamp"))
            for entry in self._of_row(row):
                self._position += 1
                yield entry._replace(time=entry.time or when)
        yield from self._end_turn()

    def _of_row(self, row: Row) -> Iterator[Entry]:
        payload = mapping(row.get("payload"))
        if row.get("type") == "turn_context":
            self._tools.cwd = native_path(string(payload, "cwd")) or self._tools.cwd
        elif row.get("type") == "response_item":
            yield from self._of_item(payload, parse_time(row.get("timestamp")))
        elif payload.get("type") in _TURN_ENDS:
            yield from self._end_turn()
        elif payload.get("type") == "thread_rolled_back":
            yield from self._end_turn()
            self._roll_back(payload.get("num_turns"))
        elif row.get("type") == "event_msg":
            yield from self._tools.event(payload)

    def _roll_back(self, turns: object) -> None:
        if isinstance(turns, int) and turns > 0:
            self.undone.update(range(min(self._turn_starts[-turns:], default=self._position), self._position))
            del self._turn_starts[-turns:]

    def _of_item(self, item: Row, when: float) -> Iterator[Entry]:
        kind = string(item, "type")
        said = _message_text(item)
        if kind in _CALLS:
            self._pending_answer = []
            self._tools.call(item)
        elif kind.endswith("_output"):
            yield from self._tools.result(item)
        elif item.get("role") == "user" and (said or _has_image(item)):
            yield from self._end_turn()
            self._turn_starts.append(self._position)
            yield Entry("prompt", said)
        elif said and item.get("phase") != "commentary":
            self._pending_answer.append(Entry("answer", said, time=when))
            if item.get("phase") == "final_answer":
                yield from self._end_turn()

    def _end_turn(self) -> Iterator[Entry]:
        answers, self._pending_answer = self._pending_answer, []
        answered_at = answers[0].time if answers else 0.0
        yield from (entry._replace(time=answered_at) for entry in self._tools.still_running())
        yield from answers
