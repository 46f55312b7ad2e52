"""What all readers of past chats share, and the reader of our own exchange format."""

import glob
import hashlib
import json
import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from types import MappingProxyType
from typing import Any, BinaryIO, Literal, NamedTuple

from memory_bank import files, git, text
from memory_bank.chats import storing
from memory_bank.chats.journal import FILES, Entry, Kind
from memory_bank.errors import MemoryBankError
from memory_bank.events import ToolCall
from memory_bank.hosts.base import mapping, parse_time, sequence, string
from memory_bank.text import dates

Row = Mapping[str, Any]
MAX_LINE_BYTES = 32 * 1024 * 1024
PLAIN_FORMAT = "jsonl"
FILE_KINDS: dict[str, Kind] = {"read": "read", "write": "edit", "delete": "delete"}  # by the kind of tool
_BUFFER_BYTES = 2**16
_MAX_FAULTS_NAMED = 10
_NESTED_WORKTREES = "worktrees"  # as in `.claude/worktrees/NAME`
_USER_ROLES = ("user", "human")
_ASSISTANT_ROLES = ("assistant", "ai", "model")
_UNSPOKEN_ROLES = ("system", "developer", "tool", "function")


class Imported(NamedTuple):
    """A chat as a transcript gives it, whichever program wrote the transcript."""

    id: str
    host: str
    entries: Iterable[Entry]  # not yet redacted; an entry's time is 0 where the transcript has none
    started: float
    branch: str = ""
    cwd: str = ""  # where the chat ran, if the transcript says
    is_subagent: bool = False  # so its prompts are another agent's
    is_in_hosts_folder: bool = False  # on this machine; `mb import` sets it
    is_export: bool = False  # another program's rendering of the chat, which says less than the host's transcript
    parent_id: str = ""  # of the chat whose subagent this is: its files and commands join that chat's record
    checkout: str = ""  # the top of the project's checkout that it ran in, if it ran in one; `mb import` sets it
    file_name: str = ""  # of its transcript; `mb import` sets it
    companions: Sequence[str] = ()  # the paths of the chat's other transcripts, which are imported with this one
    parents_file: str = ""  # the transcript that tells which of this one's rows are replayed, if another must
    folders: Mapping[str, str] = MappingProxyType({})  # by an entry's id, where its command ran; filled as they come
    may_replay: bool = False  # a fork repeats its parent's entries with their ids and times, so each is stored once
    ended: float = 0.0  # of two chats that open alike, the one that ended first is taken for the parent
    undone: Container[int] = ()  # the positions of the entries that the user took back; known once all are read
    is_scripted: bool = False  # a program sent its prompts


def _skip_line(file: BinaryIO) -> None:
    while chunk := file.read(1024 * 1024):
        if (end := chunk.find(b"\n")) >= 0:
            file.seek(end + 1 - len(chunk), os.SEEK_CUR)
            return


class Rows:
    """The objects of a JSON Lines file, read one at a time. The last line may be half written.

    `bad` counts the lines that were skipped, `faults` says why, and `position` counts the bytes read. `decode` may
    be a faster decoder than Python's, which still gets the lines that it refuses.
    """

    def __init__(self, path: str, decode: Callable[[bytes], object] | None = None) -> None:
        self.path = path
        self._decoders = (decode, _decode_leniently) if decode else (_decode_leniently,)
        self.bad = 0
        self.position = 0
        self.faults: list[str] = []
        self._line = 0

    def skip(self, cause: str) -> None:
        """Count the current line as bad."""
        self.bad += 1
        if len(self.faults) < _MAX_FAULTS_NAMED:
            self.faults.append(f"{self.path}, line {self._line}: {cause}")

    def skip_file(self, lines: int, cause: str) -> None:
        self.bad += lines
        self.faults.append(f"{self.path}: {cause}")

    def __iter__(self) -> Iterator[dict[str, Any]]:
        with open(self.path, "rb", _BUFFER_BYTES) as file:
            while line := file.readline(MAX_LINE_BYTES):
                self._line += 1
                self.position += len(line)
                if len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
                    _skip_line(file)
                    self.skip(f"over {MAX_LINE_BYTES // 1024**2} MiB")
                elif (row := self._decode(line)) is not None:
                    yield row
                elif line.strip(b"\xef\xbb\xbf \t\r\n"):
                    self.skip("not a JSON object in UTF-8; give one object a line, and end each line with LF or CRLF")

    def _decode(self, line: bytes) -> dict[str, Any] | None:
        for decode in self._decoders:
            try:
                row = decode(line)
            except (ValueError, RecursionError):
                continue
            return row if isinstance(row, dict) else None
        return None


def _decode_leniently(line: bytes) -> object:
    """Decode JSON that may have a BOM, a NaN or half of a surrogate pair."""
    return json.loads(line.decode("utf-8-sig"))


class History:
    """A host's past chats, for `mb import`. With these defaults it has none."""

    pattern = "*/*.jsonl"  # of its transcripts, inside each of `folders`
    other_suffixes: tuple[str, ...] = ()  # of transcripts that are not JSON Lines

    def folders(self) -> list[str]:
        """Return the folders in which the host keeps transcripts on this machine."""
        return []

    def find(self, roots: Sequence[str]) -> list[str]:
        """Return the transcripts of the chats that ran in these checkouts of a project."""
        found = []
        for folder in self.folders():
            paths = glob.glob(os.path.join(glob.escape(folder), *self.pattern.split("/")), recursive=True)
            found += [path for path in paths if os.path.isfile(path) and self.ran_in(path, roots)]
        return found

    def ran_in(self, path: str, roots: Sequence[str]) -> bool:
        """Return True if this transcript's chat ran in one of the checkouts."""
        return bool(checkout_of(next(self.chats(Rows(path))).cwd, roots))

    def recognises(self, row: Row) -> bool:
        """Return True if a row shows that its file is in this host's format."""
        return False

    def chats(self, rows: Rows) -> Iterator[Imported]:
        """Yield the chats in a transcript."""
        yield from ()

    def running_entries(self, path: str, project: str, chat_id: str) -> Iterator[Entry]:
        """Yield the entries of a running chat. Only a host that `may_skip_prompt_hook` is asked."""
        yield from ()


def call_entries(call: ToolCall) -> list[Entry]:
    """Return the command or the files of a finished tool call."""
    if call.kind in FILE_KINDS and call.outcome == "passed":
        return [Entry(FILE_KINDS[call.kind], path) for path in call.paths]
    command = storing.with_outcome(call)
    return [command] if command else []


def project_checkouts(project: str) -> list[str]:
    """Return the project, and then its folder in each other worktree that git lists, deleted or not."""
    repository = git.find(project)
    if repository is None:
        return [project]
    inside = os.path.relpath(project, repository.root)
    others = [os.path.normpath(os.path.join(root, inside)) for root in _worktrees(repository)]
    return list(dict.fromkeys([project, *others]))


def _worktrees(repository: git.Repository) -> Iterator[str]:
    for listed in re.findall(r"(?m)^worktree (.+)", repository.ask("worktree", "list", "--porcelain")):
        root = os.path.realpath(listed)
        present = git.find(root)
        if not os.path.exists(root) or (present and present.common_dir == repository.common_dir):
            yield root  # else something else has taken its place


def is_gone(cwd: str) -> bool:
    return _is_absolute(cwd) and not os.path.exists(cwd)


def _is_absolute(path: str) -> bool:
    return os.path.isabs(path) and "\0" not in path


def checkout_of(cwd: str, roots: Sequence[str]) -> str:
    """Return the checkout that a chat ran in, or "". A deleted one must be listed in `roots`, or lie inside one."""
    if not _is_absolute(cwd):
        return ""
    cwd = files.real_path(cwd)
    root = _enclosing_checkout(cwd, roots)
    if root and not os.path.exists(cwd):
        return _nested_worktree(cwd, root)
    return root


def _enclosing_checkout(cwd: str, roots: Sequence[str]) -> str:
    """Return the checkout that holds a folder, or "" if the folder is outside or in a project of its own."""
    for folder in files.ancestors(cwd):
        if folder in roots:
            return folder
        if os.path.exists(f"{folder}/.git"):
            repository = git.find(folder)  # git does not list a worktree that was moved by hand
            return folder if repository and repository.main_root in roots else ""
        if os.path.isdir(f"{folder}/.memory-bank"):
            return ""
    return ""


def _nested_worktree(path: str, root: str) -> str:
    """Return the worktree around a path if it is one that a host keeps inside the checkout, or else `root`."""
    parts = os.path.relpath(path, root).split(os.sep)
    if len(parts) > 2 and parts[0].startswith(".") and parts[1] == _NESTED_WORKTREES:
        return os.path.join(root, *parts[:3])
    if len(parts) > 1 and parts[0] == f".{_NESTED_WORKTREES}":
        return os.path.join(root, *parts[:2])
    return root


def with_relative_paths(entries: Iterable[Entry], roots: Sequence[str]) -> Iterator[Entry]:
    """Yield the entries, with each file of one of these checkouts named from that checkout's top."""
    deepest_first = sorted(filter(None, roots), key=len, reverse=True)
    relative = cache(partial(_relative_to_checkout, roots=deepest_first))
    for entry in entries:
        if entry.kind in FILES and _is_absolute(entry.text):
            yield entry._replace(text=relative(entry.text))
        else:
            yield entry


def _relative_to_checkout(path: str, roots: Sequence[str]) -> str:
    for spell in (os.path.normpath, files.real_path):
        spelling = spell(path)
        for root in roots:
            if files.is_within(spelling, root):
                nested = _nested_worktree(os.path.dirname(spelling), root)
                return os.path.relpath(spelling, nested if is_gone(nested) else root)
    return path


def is_plain_chat(row: Mapping[str, Any]) -> bool:
    return "messages" in _with_lower_keys(row)


def plain_chats(rows: Rows) -> Iterator[Imported]:
    """Yield the chats of our exchange format: a line each, as `{"id", "started", "messages": [{"role", "text"}]}`."""
    seen = set()
    for row in rows:
        try:
            chat = _plain_chat(_with_lower_keys(row), rows.path)
        except MemoryBankError as error:
            rows.skip(str(error))
            continue
        if chat.id in seen:
            rows.skip(f"the id {text.one_line(text.printable(chat.id), 60)!r} comes again; give each chat its own")
            continue
        seen.add(chat.id)
        yield chat


def _with_lower_keys(row: Mapping[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in row.items()}


def _plain_chat(row: Mapping[str, Any], path: str) -> Imported:
    messages = [_with_lower_keys(mapping(message)) for message in sequence(row.get("messages"))]
    unknown = set(map(_role, messages)) - {*_USER_ROLES, *_ASSISTANT_ROLES, *_UNSPOKEN_ROLES}
    if unknown:
        raise MemoryBankError(f"the role {min(unknown)!r:.40} is neither user nor assistant")
    said = [(_message_kind(message), string(message, "text", "content")) for message in messages]
    entries = [Entry(kind, words) for kind, words in said if kind and words]
    if not entries:
        raise MemoryBankError("it has no user or assistant message")
    chat_id = row.get("id")
    if chat_id in (None, ""):  # the content stands for one, so that importing again doubles nothing
        chat_id = hashlib.sha256(json.dumps(said).encode()).hexdigest()[:16]
    return Imported(str(chat_id).strip(), "import", entries, _start_time(row.get("started"), path))


def _role(message: Mapping[str, Any]) -> str:
    return string(message, "role").strip().lower()


def _message_kind(message: Mapping[str, Any]) -> Literal["prompt", "answer"] | None:
    if _role(message) in _USER_ROLES:
        return "prompt"
    if _role(message) in _ASSISTANT_ROLES:
        return "answer"
    return None


def _start_time(value: object, path: str) -> float:
    if value in (None, ""):
        return os.path.getmtime(path)
    if isinstance(value, int | float) and 1e8 < value < 1e13:
        is_milliseconds = value > 1e11
        return value / 1000 if is_milliseconds else value
    spelt = str(value).strip()[:80]
    if seconds := parse_time(spelt):
        return seconds
    is_ambiguous = dates.find(spelt, day_first=True) != dates.find(spelt, day_first=False)
    if is_ambiguous or not dates.epoch(spelt):
        raise MemoryBankError(f"give {value!r:.40} as YYYY-MM-DD")
    return dates.epoch(spelt)
