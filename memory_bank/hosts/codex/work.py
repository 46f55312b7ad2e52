"""The files and commands in a rollout.

A tool's result says what happened. Newer versions also write an event, which comes first and is the only word on what
a script did or on a command that ended unwatched. Whichever comes first counts.
"""

import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from memory_bank.capture.entries import NO_OUTPUT, Entry
from memory_bank.hosts import patches
from memory_bank.hosts.claude_format.events import output_of
from memory_bank.hosts.codex import results
from memory_bank.hosts.codex.results import Result
from memory_bank.hosts.codex.rollouts import Row
from memory_bank.hosts.payloads import mapping, sequence, string
from memory_bank.text import file_uris, patch

_SHELLS = ("exec_command", "shell", "shell_command", "container.exec", "local_shell")
_PATCHERS = ("apply_patch", "applypatch")
_KILLED = -1  # Codex gives this code to what it stops, as it does at the end of a chat
_INTERRUPT = "\x03"
_KEPT_OUTPUT_CHARS = 200_000


@dataclass
class _Command:
    id: str
    text: str
    cwd: str
    output: str = ""
    was_interrupted: bool = False


class Work:
    def __init__(self, cwd: str) -> None:
        self.cwd = cwd
        self.folders: dict[str, str] = {}  # by an entry's id, where its command ran
        self._calls: dict[str, Row] = {}  # those that await their result
        self._commands: dict[str, _Command] = {}  # those that have not ended, by the id of their call
        self._sessions: dict[str, _Command] = {}
        self._unlisted: dict[str, _Command] = {}  # running, and not in the record yet
        self._ended: set[str] = set()
        self._has_patch_events = False
        self._has_command_events = False

    def call(self, item: Row) -> None:
        call_id = string(item, "call_id", "id")
        arguments = _arguments(item)
        self._calls[call_id] = item
        self._ended.discard(call_id)
        if string(item, "name") in ("", *_SHELLS) and (text := _command_text(arguments)):
            folder = os.path.join(self.cwd, string(arguments, "workdir", "working_directory"))
            self._commands[call_id] = _Command(call_id, text, folder)
        elif _INTERRUPT in string(arguments, "chars") and (command := self._polled(arguments)):
            command.was_interrupted = True

    def _polled(self, arguments: Row) -> _Command | None:
        return self._sessions.get(str(arguments.get("session_id")))

    def result(self, item: Row) -> Iterator[Entry]:
        call_id = string(item, "call_id")
        call = self._calls.pop(call_id, None)
        if call is None or call_id in self._ended:
            return
        name = string(call, "name")
        arguments = _arguments(call)
        result = results.parse(item.get("output"))
        if call_id in self._commands:
            yield from self._progress(self._commands[call_id], result)
        elif name == "write_stdin" and (command := self._polled(arguments)):
            if result.code is not None or result.session:  # else the poll failed, not the command
                yield from self._progress(command, result)
        elif name in _PATCHERS and results.has_applied(result):
            yield from patches.entries(string(call, "input") or string(arguments, "input", "patch"), self.cwd)
        elif name == "exec":
            yield from self._script(call_id, string(call, "input"), output_of(item.get("output")))

    def _script(self, call_id: str, script: str, output: str) -> Iterator[Entry]:
        """Without events, only the script's text says what it did, and nothing says how a command in it ended."""
        if output.startswith(("Script failed", "Script terminated", "aborted")) or results.parse(output).is_refusal:
            return
        if not self._has_patch_events and "verification failed" not in output:
            for source in results.script_patches(script):
                yield from patches.entries(source, self.cwd)
        if not self._has_command_events:
            for text in results.script_commands(script):
                yield self._entry(_Command(call_id, text, self.cwd), Result(""))

    def _progress(self, command: _Command, result: Result) -> Iterator[Entry]:
        if command.id in self._ended:
            return
        command.output = (command.output + result.output)[-_KEPT_OUTPUT_CHARS:]
        if result.session:
            if self._sessions.get(result.session) is not command:
                self._sessions[result.session] = self._unlisted[command.id] = command
            return
        self._end(command.id)
        edits = patches.of_command(command.text, command.cwd, command.output)
        yield from edits
        if not edits or not patches.is_last_in(command.text):
            yield self._entry(command, result._replace(output=command.output))

    def _end(self, call_id: str) -> None:
        self._ended.add(call_id)
        self._commands.pop(call_id, None)
        self._unlisted.pop(call_id, None)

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
        command = command or _Command(call_id, _command_text(item), file_uris.path_of(folder) or folder or self.cwd)
        if is_refusal or not isinstance(code, int):
            code = None
        command.output = ""
        yield from self._progress(command, Result(string(item, "aggregated_output"), code, is_refusal=is_refusal))
        for part in map(mapping, sequence(item.get("parsed_cmd"))):
            if code == 0 and part.get("type") == "read" and string(part, "path"):
                yield Entry("read", os.path.join(command.cwd, part["path"]))

    def still_running(self) -> Iterator[Entry]:
        """At the end of a turn: the commands that were left in the background."""
        for command in self._unlisted.values():
            yield self._entry(command, Result(""))
        self._unlisted.clear()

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
    """Given as text, or as words such as `["bash", "-lc", "make test"]`."""
    if command := string(arguments, "cmd", "command"):
        return command
    words = [word for word in sequence(arguments.get("command")) if isinstance(word, str)]
    if len(words) > 2 and words[-2] in ("-lc", "-c", "-Command") and _is_shell(words[0]):
        return words[-1]
    if any(word.startswith(patch.BEGIN) for word in words):
        return " ".join(words)
    return shlex.join(words)


def _is_shell(program: str) -> bool:
    return program.lower().removesuffix(".exe").endswith(("sh", "powershell"))
