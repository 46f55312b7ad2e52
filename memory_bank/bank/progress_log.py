"""Reading and appending to the log, `progress.md`, and keeping the files that hold it in step.

A shared log is the bank's own file. A private log is an ignored file in the main checkout, which git may remove or
replace at any time. So the private folder keeps a backup copy of it, and queues the entries that cannot go into it yet.
"""

import json
import os
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from memory_bank import files, git
from memory_bank.bank import log_format
from memory_bank.bank.model import INITIALISED, SHARES_LOG, Bank
from memory_bank.errors import MemoryBankError
from memory_bank.text import dates, redaction

EMPTY_LOG = "# Progress\n\n<!-- Append-only: add entries at the end, each under a new `## date` line. -->\n"
_PRIVATE_LOG_FOLDER = "log"
_GIT_OPERATION_FILES = (
    "rebase-merge",
    "rebase-apply",
    "MERGE_HEAD",
    "MERGE_MSG",
    "CHERRY_PICK_HEAD",
    "sequencer",
    "BISECT_LOG",
)

IGNORE_FILE = ".gitignore"
_SYNC_COPY_ENDINGS = (" [0-9(]*.md", ".sync-conflict-*.md")  # as sync services name their copies

INDEX_FILE = "index.json"


def path(bank: Bank) -> str:
    """Return the path of the file that has the latest entries."""
    return LogFiles(bank).path_to_show()


def read(bank: Bank, problems: list[str] | None = None) -> str:
    """Return the log's text without its private blocks. This takes no lock and writes nothing."""
    log = LogFiles(bank)
    parts = log.parts()
    if parts in ([], [log.own]):
        return bank.read(bank.layout.log, problems)
    if problems is not None and log.own in parts:
        bank.read(bank.layout.log, problems)  # which names what is wrong with that file
        problems = None
    whole = _read_parts(parts)
    content = redaction.strip_private(whole, keep_lines=True)
    if problems is not None:
        problems += redaction.unclosed_tag_problems(bank.layout.log, whole, content)
    return content


def read_with_private_blocks(bank: Bank) -> str:
    """Return the whole log, private blocks included, from every file that holds part of it."""
    return _read_parts(LogFiles(bank).parts())


def merge_in(bank: Bank, text: str) -> int:
    """Add the entries that the log lacks, but none of a forgotten chat, and count them. The caller holds the lock."""
    lacking = log_format.missing_entries(read_with_private_blocks(bank), text, without_chats=bank.forgotten_keys())
    if lacking:
        log = LogFiles(bank)
        log.add_entries(log.held if log.is_shared else log.target(), lacking)
    return len(lacking)


def is_shared(bank: Bank) -> bool:
    """Return True if git tracks the log, or will once it is added."""
    return LogFiles(bank).is_shared


def may_quote_chats(bank: Bank) -> bool:
    """Return True if automatic entries may hold a chat's words: the log is private, or this user chose to share it."""
    return not is_shared(bank) or bank.has_mark(SHARES_LOG)


def sync(bank: Bank) -> None:
    """Restore a removed file, copy hand edits, and write the entries that had to wait. The caller holds the lock."""
    log = LogFiles(bank)
    if log.needs_sync():
        log.target(may_wait=True)


def append(
    bank: Bank,
    *,
    key: str,
    mark: str,
    topic: str,
    lines: Sequence[str],
    moment: float | None = None,
    may_wait: bool = False,
) -> None:
    """Add an entry unless one with this mark is there already. The caller holds the lock.

    The heading and the last line are unique, so that a union merge keeps both sides' entries whole.
    With `may_wait`, a shared log gets it only once git is not in the middle of something.
    """
    log = LogFiles(bank)
    target = log.target(may_wait=may_wait)
    known = b"\n".join(files.read_bytes(part) or b"" for part in {target, *log.parts()})
    if _closing_mark(mark).encode() in known:
        return
    rows = [_unused_heading(f"## {dates.minute(moment)} {key}", known), "", f"### {topic}"]
    rows += [f"- {line}" for line in lines]
    log.add_entries(target, ["\n".join(rows).replace("<!--", "&lt;!--") + _closing_mark(mark)])


def lines_of_entry(bank: Bank, mark: str) -> list[str] | None:
    """Return the lines that `append` was given with this mark, or None if the log has no such entry."""
    for part in LogFiles(bank).parts():
        before, found, _ = (files.read_bytes(part) or b"").partition(_closing_mark(mark).encode())
        if found:
            rows = files.normalised(before.rpartition(b"\n### ")[2].decode(errors="replace")).split("\n")
            return [row.removeprefix("- ").replace("&lt;!--", "<!--") for row in rows[1:]]
    return None


def hooks_may_append(bank: Bank) -> bool:
    """Return True if hooks may add entries. Until this user runs `mb init`, they must not change `git status`."""
    if bank.setting("auto_capture") != "auto":
        return False
    if bank.storage == "global" or bank.has_mark(INITIALISED):
        return True
    log = LogFiles(bank)
    if log.is_private or log.repository is None:
        return True
    if bank.is_absent:
        return False
    if os.path.exists(log.own):
        return not log.repository.may_track(log.own)
    return not log.repository.may_track(bank.path + os.sep)


def _read_parts(parts: list[str]) -> str:
    return join_logs([log_format.read_text(part) for part in parts])


def _closing_mark(mark: str) -> str:
    return f" <!-- mb:{mark} -->"


def _unused_heading(wanted: str, log: bytes) -> str:
    heading = wanted
    part = 1
    while f"{heading}\n".encode() in log or f"{heading}\r\n".encode() in log:
        part += 1
        heading = f"{wanted} (part {part})"
    return heading


# The files that hold the log


class LogFiles:
    """The files that hold a bank's log. Methods that write need the bank's lock."""

    def __init__(self, bank: Bank) -> None:
        self._bank = bank
        self.repository = git.find(bank.path) if bank.storage == "local" else None
        name = bank.layout.log
        self.own = bank.file(name)  # in this checkout
        self.archive = bank.file(bank.layout.log_archive)
        self.copy = bank.private_file(_PRIVATE_LOG_FOLDER, f"copy-{name}")  # of a private log's file, as we last saw it
        # Entries that only a private log's file may take.
        self.held = bank.private_file(_PRIVATE_LOG_FOLDER, f"held-{name}")
        self.deferred = bank.private_file(_PRIVATE_LOG_FOLDER, f"deferred-{name}")  # those that a shared log will take
        # It exists if git had put a tracked file in the log's place.
        self._displaced = bank.private_file(_PRIVATE_LOG_FOLDER, "displaced")
        self.is_private = os.path.exists(self.copy) or self._is_newly_private()
        self._home = _in_main_checkout(bank, self.repository) if self.is_private else bank
        self.file = self._home.file(name) if self._home else ""  # where people read and edit the log

    def _is_newly_private(self) -> bool:
        """Return True if git ignores the log although it has no backup copy yet, as in a fresh clone."""
        if self._bank.storage != "local" or not _is_in_gitignore(self._bank):
            return False
        return not (os.path.exists(self.own) and is_tracked(self.own))

    @property
    def is_shared(self) -> bool:
        """Return True if git tracks the log, or will once it is added."""
        return self.repository is not None and not self.is_private

    @property
    def new_file_mode(self) -> int:
        return 0o666 if self.is_shared else files.PRIVATE_FILE

    @property
    def is_git_busy(self) -> bool:
        """Return True during a rebase, merge, cherry-pick or bisect, which a change to a tracked file would stop."""
        if self.repository is None:
            return False
        return any(os.path.exists(os.path.join(self.repository.git_dir, name)) for name in _GIT_OPERATION_FILES)

    def existing(self) -> list[str]:
        """Return every file that holds entries, or copies of them."""
        return _existing([self.file, self.own, self.copy, self.archive, self.held, self.deferred])

    def parts(self) -> list[str]:
        """Return the files that make up the log. The first counts whole, and the others add the entries it lacks."""
        if not self.is_private:
            return _existing([self.own, self.archive, self.held, self.deferred])
        main = [self.file]
        if not self._is_copy_current() and self._was_replaced(is_in_git=is_tracked(self.file)):
            main = [self.copy, self.file]
        inherited = [path for path in self._inherited() if not os.path.exists(self._taken_in_marker(path))]
        return _existing([*main, *inherited, self.held, self.deferred])

    def path_to_show(self) -> str:
        """Return the path to show to a reader, which is where the latest entries are."""
        if self.is_private and os.path.exists(self.held):
            return self.held
        if self.is_private and not os.path.exists(self.file) and os.path.exists(self.copy):
            return self.copy
        return self.file or self.own

    def _is_copy_current(self) -> bool:
        """Return True if the backup copy is current. It is given the file's time, so neither has to be read."""
        try:
            file, copy = os.stat(self.file), os.stat(self.copy)
        except OSError:
            return False
        return (file.st_size, file.st_mtime_ns) == (copy.st_size, copy.st_mtime_ns)

    def _was_replaced(self, *, is_in_git: bool) -> bool:
        """Return True if the log's file was removed or swapped for another, and False if it was only edited."""
        if is_in_git or not os.path.exists(self.file) or os.path.exists(self._displaced):
            return True
        if _read_lossless(self.copy) in ("", EMPTY_LOG):
            return False
        data = files.read_bytes(self.file) or b""
        # A file that has only grown is ahead of its copy, as when we died or the disk filled between the two.
        if data.startswith(files.read_bytes(self.copy) or b"") or files.is_utf16(data):
            return False
        text, copied = _read_lossless(self.file), _read_lossless(self.copy)
        marks, copied_marks = log_format.entry_marks(text), log_format.entry_marks(copied)
        if marks:
            return not marks <= copied_marks  # nobody writes our marks by hand
        # Appending to a log that was removed starts a file with none of the old lines.
        title = copied.lstrip("\ufeff").strip().partition("\n")[0].strip()
        return bool(text.strip()) and title not in text

    def _inherited(self) -> list[str]:
        """Return the files that a private log takes in: the team's earlier shared log, and a worktree's own."""
        return [path for path in _existing([self.archive, self.own]) if path != self.file]

    def _taken_in_marker(self, path: str) -> str:
        """Return the path of the marker that says that this version of an inherited file was taken in.

        Each version is taken in only once, so that an entry deleted by hand stays deleted.
        """
        return self._bank.private_file(_PRIVATE_LOG_FOLDER, f"taken-{zlib.crc32(files.read_bytes(path) or b''):08x}")

    def target(self, *, may_wait: bool = False) -> str:
        """Bring the files in step, and return the one that takes the next entry."""
        if self.is_private:
            return self.file if self._restore() else self.held
        if self._bank.is_absent or (may_wait and self.is_git_busy):
            return self.deferred
        if not self.is_git_busy:
            self._move_in(self.deferred)
        return self.own

    def needs_sync(self) -> bool:
        """Return True if entries are queued or the backup copy differs. This costs only a few `stat` calls."""
        if os.path.exists(self.deferred):
            return True
        return os.path.exists(self.copy) and (os.path.exists(self.held) or not self._is_copy_current())

    def _restore(self) -> bool:
        """Make a private log's file whole and its copy current. Return False if git would see that file."""
        self._bank.private_dir(_PRIVATE_LOG_FOLDER)
        _add_to_git_exclude(self._bank)
        files.create(self.copy, EMPTY_LOG)
        if self._home is None or not _is_in_gitignore(self._home) or is_tracked(self.file):
            if os.path.exists(self.file) and is_tracked(self.file):
                files.create(self._displaced)
            return False
        if not self._is_copy_current():
            self._reconcile()
        files.remove(self._displaced)
        with suppress(OSError):  # some file systems have no modes
            if os.stat(self.file).st_mode & 0o077:
                os.chmod(self.file, files.PRIVATE_FILE)
        for path in self._inherited():
            mark = self._taken_in_marker(path)
            if not os.path.exists(mark):
                self.merge(self.file, _read_lossless(path))
                files.create(mark)
        self._move_in(self.held)
        self._move_in(self.deferred)
        return True

    def _reconcile(self) -> None:
        """Put the backup's entries back if the file was replaced, and then back the file up again."""
        if self._was_replaced(is_in_git=False):
            found = _read_lossless(self.file)
            whole = join_logs([_read_lossless(self.copy), found]).encode(errors="surrogateescape")
            files.write_atomic(self.file, whole, mode=files.PRIVATE_FILE, was=found)
        self.keep_copy_of(self.file)

    def keep_copy_of(self, path: str) -> None:
        """Save a file as the private log's backup copy."""
        self._bank.private_dir(_PRIVATE_LOG_FOLDER)
        before = os.stat(path)
        files.write_atomic(self.copy, _read_appendable(path), mode=files.PRIVATE_FILE)
        os.utime(self.copy, ns=(before.st_atime_ns, before.st_mtime_ns))

    def _move_in(self, source: str) -> None:
        """Move the entries of a queue file into the log."""
        if os.path.exists(source):
            self.merge(self.file, _read_lossless(source))
            files.remove(source)

    def merge(self, target: str, text: str) -> None:
        """Give a file the entries of a text that it lacks."""
        self.add_entries(target, log_format.missing_entries(_read_lossless(target), text))

    def add_entries(self, target: str, entries: list[str]) -> None:
        """Append entries to one of the log's files. A half-written entry stays; `log_format` says why."""
        if not entries:
            return
        log = _read_appendable(target)
        addition = log_format.text_to_append(log.decode(errors="replace"), entries)
        data = log_format.rest_of_character(log) + addition.encode(errors="surrogateescape")
        if target != self.file:
            self._bank.private_dir(_PRIVATE_LOG_FOLDER)
            files.append(target, data)
            return
        files.append(target, data, mode=self.new_file_mode)
        if self.is_private:
            # The entry is in the log, so its caller must not try again. The next `target` makes up for the copy.
            with suppress(OSError, MemoryBankError):
                self.keep_copy_of(target)


def join_logs(texts: list[str]) -> str:
    """Return the first text, followed by the entries that only the later ones have."""
    log = texts[0] if texts else ""
    for other in filter(None, texts[1:]):
        log += log_format.text_to_append(log, log_format.missing_entries(log, other))
    return log


def is_tracked(path: str) -> bool:
    """Return True if git tracks the file, or cannot say."""
    repository = git.find(os.path.dirname(path)) if path else None
    return repository is not None and repository.may_track(path)


def _read_appendable(path: str) -> bytes:
    """Return a log file's bytes. Raise if it is UTF-16, which our entries would spoil."""
    data = files.read_bytes(path) or b""
    files.refuse_utf16(path, data)
    return data


def _in_main_checkout(bank: Bank, repository: git.Repository | None) -> Bank | None:
    """Return the main checkout's copy of the bank, or None if there is no main checkout or a link leads elsewhere."""
    if repository is None or repository.git_dir == repository.common_dir:
        return bank
    if repository.main_root is None:
        return None
    path = repository.main_root + bank.path.removeprefix(repository.root)
    if os.path.realpath(path) != path:
        return None
    return Bank(
        path=path,
        project=bank.project,
        private=bank.private,
        storage=bank.storage,
        why=bank.why,
        layout=bank.layout,
        repository=bank.repository,
    )


def _existing(paths: list[str]) -> list[str]:
    return [path for path in dict.fromkeys(paths) if os.path.exists(path)]


def _read_lossless(path: str) -> str:
    """Return a log file's text, keeping bytes that are not UTF-8 so that they stop no entry from being written."""
    return _read_appendable(path).decode(errors="surrogateescape")


# Hiding a private log from git


def add_to_gitignore(bank: Bank) -> None:
    """Name the log in the bank's `.gitignore`, which keeps it private in every clone."""
    if not _is_in_gitignore(bank):
        _add_line(bank.file(IGNORE_FILE), f"/{_log_name(bank)}")


def stop_ignoring(bank: Bank) -> None:
    """Take the log out of both `.gitignore` and `.git/info/exclude`."""
    ignore_file = bank.file(IGNORE_FILE)
    _drop_lines(ignore_file, [line for line in _read_ignore_file(ignore_file).splitlines() if _names_log(bank, line)])
    if files.read_bytes(ignore_file) == b"":
        files.remove(ignore_file)
    if repository := git.find(bank.path):
        _drop_lines(_exclude_file(repository), [_exclude_pattern(bank, repository)])


def _is_in_gitignore(bank: Bank) -> bool:
    """Return True if the bank's `.gitignore` names the log."""
    ignored = False
    for line in _read_ignore_file(bank.file(IGNORE_FILE)).splitlines():
        if _names_log(bank, line.removeprefix("!")):
            ignored = not line.startswith("!")
    return ignored


def _add_to_git_exclude(bank: Bank) -> None:
    """Name the log in `.git/info/exclude`, which still applies when git has taken the bank's `.gitignore` away."""
    repository = git.find(bank.path)
    if repository is None:
        return
    path = _exclude_file(repository)
    pattern = _exclude_pattern(bank, repository)
    present = _read_ignore_file(path).splitlines()
    for line in (pattern, *(os.path.splitext(pattern)[0] + ending for ending in _SYNC_COPY_ENDINGS)):
        if line not in present:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            _add_line(path, line)


def _log_name(bank: Bank) -> str:
    return os.path.basename(bank.file(bank.layout.log))


def _names_log(bank: Bank, line: str) -> bool:
    name = line.lstrip("\ufeff").rstrip(" ").removeprefix("/")
    return name.lower() == bank.layout.log and name == _log_name(bank)


def _exclude_file(repository: git.Repository) -> str:
    return os.path.join(repository.common_dir, "info", "exclude")


def _exclude_pattern(bank: Bank, repository: git.Repository) -> str:
    relative = files.relative(os.path.join(bank.path, _log_name(bank)), repository.root)
    for special in "\\*?[":
        relative = relative.replace(special, f"\\{special}")
    return "/" + relative.replace("\n", "?")


def _read_ignore_file(path: str) -> str:
    return os.fsdecode(files.read_bytes(path) or b"")


def _add_line(path: str, line: str) -> None:
    text = _read_ignore_file(path)
    files.refuse_utf16(path, os.fsencode(text))
    newline = files.newline_of(text)
    if text and not text.endswith("\n"):
        text += newline
    files.write_atomic(path, os.fsencode(text + line + newline))


def _drop_lines(path: str, unwanted: list[str]) -> None:
    lines = _read_ignore_file(path).splitlines(keepends=True)
    kept = [line for line in lines if line.rstrip("\r\n") not in unwanted]
    if kept != lines:
        files.write_atomic(path, os.fsencode("".join(kept)))


# skill-memory-bank's `index.json`
#
# It holds hashes of the latest entries. They stay valid when we append, since each entry starts a new `## date` block.


def load_index(bank: Bank) -> dict[str, Any]:
    """Return skill-memory-bank's `index.json`, or an empty dict if it is missing or invalid."""
    try:
        listing = json.loads(files.read_text(bank.file(INDEX_FILE)) or "{}")
    except (ValueError, RecursionError):
        return {}
    if not isinstance(listing, dict):
        return {}
    return listing


def drop_from_hash_chain(bank: Bank, log_before: str, log_after: str) -> None:
    """Take removed entries out of the hashes in `index.json`, so that their removal does not look like tampering."""
    listing = load_index(bank)
    chain = listing.get("progress_chain")
    if not isinstance(chain, dict) or not isinstance(chain.get("tail"), list):
        return
    gone = _entry_hashes(log_before) - _entry_hashes(log_after)
    kept = [link for link in chain["tail"] if not isinstance(link, dict) or link.get("sha256") not in gone]
    if kept != chain["tail"]:
        chain["tail"] = kept
        bank.write(INDEX_FILE, json.dumps(listing, indent=2, ensure_ascii=False) + "\n")


def _entry_hashes(log: str) -> set[str]:
    entries = re.split(r"(?m)^(?=## \d{4}-\d\d-\d\d)", log.replace("\r\n", "\n"))[1:]
    return {files.sha256(entry.rstrip("\n").encode()) for entry in entries}
