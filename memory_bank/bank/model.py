"""A resolved bank, and the only way to reach its files: nothing here follows a link out of it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from memory_bank import files, git
from memory_bank.bank import layouts, settings
from memory_bank.errors import MemoryBankError

PRIVATE_FOLDER = ".private"
# Marks in the private folder, where no clone can put them.
INITIALISED = "initialised"
SHARES_SESSIONS = "shares-sessions"


class Bank:
    """A project's memory: a folder of Markdown, and a private folder for what hooks write."""

    def __init__(
        self,
        *,
        path: str,
        project: str,
        private: str,
        storage: str,
        why: str,
        layout: layouts.Layout,
        repository: git.Repository | None,
        moved_from: str = "",
    ) -> None:
        self.path = path
        self.project = project  # what code paths are relative to: in a worktree, that worktree
        self.private = private
        self.storage = storage  # local or global
        self.why = why  # how it was found, in words for the user
        self.layout = layout
        self.repository = repository
        self.moved_from = moved_from  # the path that the registry still has for a project that has moved

    @cached_property
    def branch(self) -> str:
        if self.repository is None:
            return ""
        return self.repository.branch()

    @cached_property
    def config(self) -> dict[str, str]:
        return settings.parse(files.read_text(self.file(settings.BANK_FILE)))

    def setting(self, key: str) -> str:
        value, _source = settings.effective(key, self.config)
        return value

    def has_mark(self, mark: str) -> bool:
        return os.path.exists(self.private_file(mark))

    @property
    def is_adopted(self) -> bool:
        return os.path.basename(self.path) == layouts.ADOPTED_FOLDER

    @property
    def awaits_init(self) -> bool:
        """Another tool's bank is only read until someone runs `mb init` on it."""
        return self.is_adopted and "format" not in self.config

    @property
    def captures(self) -> bool:
        return not self.awaits_init and self.setting("session_capture") != "off"

    def file(self, name: str) -> str:
        """The real path of a bank file, which need not exist. A top-level name matches in any letter case."""
        path = os.path.join(self.path, name)
        if name[:1].isalnum() and os.path.exists(path) and self._is_direct(path):
            return path
        if not os.path.lexists(path):
            path = os.path.join(self.path, self._spelling_on_disk(name))
        real = os.path.realpath(path)
        if not files.is_within(real, self.path) or files.is_within(real, os.path.join(self.path, PRIVATE_FOLDER)):
            raise MemoryBankError(f"{name} leads out of the bank, so it is not used; replace the link with a file")
        return real

    def _spelling_on_disk(self, name: str) -> str:
        for found in files.names_in(self.path):
            if found.lower() == name.lower():
                return found
        return name

    def _is_direct(self, path: str) -> bool:
        """Inside the bank, with no link or `..` on the way. The bank's own path is resolved already."""
        if os.path.normpath(path) != path or not files.is_within(path, self.path):
            return False
        for step in files.ancestors(path):
            if step == self.path:
                break
            if os.path.islink(step):
                return False
        return True

    def read(self, name: str, problems: list[str] | None = None) -> str:
        """A bank file's text without its private blocks, line numbers kept. Redact whatever you pass on."""
        from memory_bank.text import redaction  # most hooks read no page

        whole = files.read_text(self.file(name))
        content = redaction.strip_private(whole, keep_lines=True)
        if problems is not None and content.endswith(redaction.MARK) and redaction.has_open_private(whole):
            line = content.count("\n") + 1
            problems.append(f"{name} has an unclosed private tag on line {line}, which hides the rest; close it")
        return content

    def private_file(self, *parts: str) -> str:
        path = os.path.join(self.private, *parts)
        # An in-bank private folder can arrive in a stranger's archive.
        if files.is_within(self.private, self.path) and not self._is_direct(path):
            raise MemoryBankError(f"{path} is behind a link, so it is not used; remove the link")
        return path

    def private_dir(self, *parts: str) -> str:
        """A folder in the private area, made on demand."""
        self.require_known_format()
        path = self.private_file(*parts)
        if not os.path.isdir(path):
            files.make_private_dir(self.private)
            files.create(self.private_file(".gitignore"), "*\n")
            files.make_private_dir(path)
        return path

    def require_known_format(self) -> None:
        found = self.config.get("format") or str(settings.FORMAT)
        if not found.isdecimal():
            raise MemoryBankError(f"{settings.BANK_FILE} gives the format as {found[:20]!r}; it should be a number")
        if int(found[:9]) > settings.FORMAT:
            raise MemoryBankError(
                f"this bank has format {found} and this release writes format {settings.FORMAT}, "
                "so nothing is written; upgrade Memory Bank"
            )

    @contextmanager
    def locked(self, timeout: float = 30) -> Iterator[None]:
        """Hold this around every change to the bank or its records."""
        if self.awaits_init:
            raise MemoryBankError(f"{self.path} is only read so far; run `mb init` to let Memory Bank write to it")
        self.private_dir()
        with files.locked(self.private_file("lock"), timeout):
            yield

    def write(self, name: str, text: str) -> None:
        """Replace a bank file. The caller holds the lock and has redacted what it adds."""
        path = self.file(name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        files.write_atomic(path, text)

    def relative(self, path: str) -> str | None:
        """A code path as we store it, or None if it lies outside the project."""
        path = os.path.normpath(os.path.join(self.project, path))
        if not files.is_within(path, self.project):
            path = os.path.realpath(path)
        if not files.is_within(path, self.project):
            return None
        return os.path.relpath(path, self.project).replace(os.sep, "/")

    def cite(self, path: str) -> str:
        """How to name a file to a reader who stands in the project."""
        return self.relative(path) or path
