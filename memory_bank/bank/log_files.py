"""The files that hold the log, and keeping them in step.

A shared log is the bank's own file. A private log is an ignored file in the main checkout, which git may remove or
replace at any time. So the private folder has a copy of it, and takes the entries that cannot go into it just now.
"""

import os
from contextlib import suppress

from memory_bank import files, git
from memory_bank.bank import log_ignore
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError

BLANK = "# Progress\n\n<!-- Append-only: add entries at the end, each under a new `## date` line. -->\n"
_FOLDER = "log"
_UNDER_WAY = ("rebase-merge", "rebase-apply", "MERGE_HEAD", "MERGE_MSG", "CHERRY_PICK_HEAD", "sequencer", "BISECT_LOG")


class LogFiles:
    """The files that hold a bank's log. Methods that write need the bank's lock."""

    def __init__(self, bank: Bank) -> None:
        self._bank = bank
        self.repository = git.find(bank.path) if bank.storage == "local" else None
        name = bank.layout.log
        self.own = bank.file(name)  # in this checkout
        self.archive = bank.file(bank.layout.log_archive)
        self.copy = bank.private_file(_FOLDER, f"copy-{name}")  # of a private log's file, as we last saw it
        self.held = bank.private_file(_FOLDER, f"held-{name}")  # entries that only a private log's file may take
        self.deferred = bank.private_file(_FOLDER, f"deferred-{name}")  # those that a shared log will take
        self._displaced = bank.private_file(_FOLDER, "displaced")  # git had put a tracked file in the log's place
        self.is_private = os.path.exists(self.copy) or self._is_newly_private()
        self._home = _in_main_checkout(bank, self.repository) if self.is_private else bank
        self.file = self._home.file(name) if self._home else ""  # where people read and edit the log

    def _is_newly_private(self) -> bool:
        """Return True if git ignores the log although it has no backup copy yet, as in a fresh clone."""
        if self._bank.storage != "local" or not log_ignore.is_ignored(self._bank):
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
        return any(os.path.exists(os.path.join(self.repository.git_dir, name)) for name in _UNDER_WAY)

    def existing(self) -> list[str]:
        """Return every file that holds entries, or copies of them."""
        return _existing([self.file, self.own, self.copy, self.archive, self.held, self.deferred])

    def parts(self) -> list[str]:
        """Return the files that make up the log. The first counts whole, and the others add the entries it lacks."""
        if not self.is_private:
            return _existing([self.own, self.archive, self.held, self.deferred])
        main = [self.file]
        if not self._is_in_step() and self._was_replaced(is_in_git=is_tracked(self.file)):
            main = [self.copy, self.file]
        inherited = [path for path in self._inherited() if not os.path.exists(self._taken_mark(path))]
        return _existing([*main, *inherited, self.held, self.deferred])

    def shown(self) -> str:
        """Return the path to show to a reader, which is where the latest entries are."""
        if self.is_private and os.path.exists(self.held):
            return self.held
        if self.is_private and not os.path.exists(self.file) and os.path.exists(self.copy):
            return self.copy
        return self.file or self.own

    def _is_in_step(self) -> bool:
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
        if _read(self.copy) in ("", BLANK):
            return False
        data = files.read_bytes(self.file) or b""
        # A file that has only grown is ahead of its copy, as when we died or the disk filled between the two.
        if data.startswith(files.read_bytes(self.copy) or b"") or files.is_utf16(data):
            return False
        from memory_bank.bank import log_merge

        text, copied = _read(self.file), _read(self.copy)
        marks, copied_marks = log_merge.marks(text), log_merge.marks(copied)
        if marks:
            return not marks <= copied_marks  # nobody writes our marks by hand
        # Appending to a log that was removed starts a file with none of the old lines.
        title = copied.lstrip("\ufeff").strip().partition("\n")[0].strip()
        return bool(text.strip()) and title not in text

    def _inherited(self) -> list[str]:
        """Return the files that a private log takes in: the team's earlier shared log, and a worktree's own."""
        return [path for path in _existing([self.archive, self.own]) if path != self.file]

    def _taken_mark(self, path: str) -> str:
        """Return the path of the marker that says that this version of an inherited file was taken in.

        Each version is taken in only once, so that an entry deleted by hand stays deleted.
        """
        import zlib

        return self._bank.private_file(_FOLDER, f"taken-{zlib.crc32(files.read_bytes(path) or b''):08x}")

    def target(self, *, may_wait: bool = False) -> str:
        """Bring the files in step, and return the one that takes the next entry."""
        if self.is_private:
            return self.file if self._restore() else self.held
        if self._bank.is_absent or (may_wait and self.is_git_busy):
            return self.deferred
        if not self.is_git_busy:
            self._move_in(self.deferred)
        return self.own

    def needs_care(self) -> bool:
        """Return True if entries are queued or the backup copy differs. This costs only a few `stat` calls."""
        if os.path.exists(self.deferred):
            return True
        return os.path.exists(self.copy) and (os.path.exists(self.held) or not self._is_in_step())

    def _restore(self) -> bool:
        """Make a private log's file whole and its copy current. Return False if git would see that file."""
        self._bank.private_dir(_FOLDER)
        log_ignore.exclude(self._bank)
        files.create(self.copy, BLANK)
        if self._home is None or not log_ignore.is_ignored(self._home) or is_tracked(self.file):
            if os.path.exists(self.file) and is_tracked(self.file):
                files.create(self._displaced)
            return False
        if not self._is_in_step():
            self._reconcile()
        files.remove(self._displaced)
        with suppress(OSError):  # some file systems have no modes
            if os.stat(self.file).st_mode & 0o077:
                os.chmod(self.file, files.PRIVATE_FILE)
        for path in self._inherited():
            mark = self._taken_mark(path)
            if not os.path.exists(mark):
                self.merge(self.file, _read(path))
                files.create(mark)
        self._move_in(self.held)
        self._move_in(self.deferred)
        return True

    def _reconcile(self) -> None:
        """Put the backup's entries back if the file was replaced, and then back the file up again."""
        if self._was_replaced(is_in_git=False):
            found = _read(self.file)
            whole = _encoded(joined([_read(self.copy), found]))
            files.write_atomic(self.file, whole, mode=files.PRIVATE_FILE, was=found)
        self.keep_copy_of(self.file)

    def keep_copy_of(self, path: str) -> None:
        """Save a file as the private log's backup copy."""
        self._bank.private_dir(_FOLDER)
        before = os.stat(path)
        files.write_atomic(self.copy, appendable(path), mode=files.PRIVATE_FILE)
        os.utime(self.copy, ns=(before.st_atime_ns, before.st_mtime_ns))

    def _move_in(self, source: str) -> None:
        """Move the entries of a queue file into the log."""
        if os.path.exists(source):
            self.merge(self.file, _read(source))
            files.remove(source)

    def merge(self, target: str, text: str) -> None:
        """Give a file the entries of a text that it lacks."""
        from memory_bank.bank import log_merge

        self.add_entries(target, log_merge.missing(_read(target), text))

    def add_entries(self, target: str, entries: list[str]) -> None:
        from memory_bank.bank import log_merge

        if entries:
            self.append(target, _encoded(log_merge.addition(_read(target), entries)))

    def append(self, target: str, data: bytes) -> None:
        """Append bytes to one of the log's files. A half-written entry stays; `log_format` says why."""
        if target != self.file:
            self._bank.private_dir(_FOLDER)
            files.append(target, data)
            return
        files.append(target, data, mode=self.new_file_mode)
        if self.is_private:
            # The entry is in the log, so its caller must not try again. The next `target` makes up for the copy.
            with suppress(OSError, MemoryBankError):
                self.keep_copy_of(target)


def appendable(path: str) -> bytes:
    """Return a log file's bytes. Raise if it is UTF-16, which our entries would spoil."""
    data = files.read_bytes(path) or b""
    files.refuse_utf16(path, data)
    return data


def joined(texts: list[str]) -> str:
    """Return the first text, followed by the entries that only the later ones have."""
    log = texts[0] if texts else ""
    for other in filter(None, texts[1:]):
        from memory_bank.bank import log_merge  # most logs are one file

        log += log_merge.addition(log, log_merge.missing(log, other))
    return log


def is_tracked(path: str) -> bool:
    """Return True if git tracks the file, or cannot say."""
    repository = git.find(os.path.dirname(path)) if path else None
    return repository is not None and repository.may_track(path)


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


def _read(path: str) -> str:
    """Return a log file's text, keeping bytes that are not UTF-8 so that they stop no entry from being written."""
    return appendable(path).decode(errors="surrogateescape")


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
