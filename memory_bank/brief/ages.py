"""How long each page has gone unchanged, for its heading in the brief.

A clone dates every file now, so a page that is as it was committed goes by its last commit. Any other goes by its
file's time. History is read once: the cache has a row for each page, which holds until HEAD moves.
"""

import os
import time
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from memory_bank import files, git, places, text
from memory_bank.anchors import anchor, cache
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError

if TYPE_CHECKING:
    from memory_bank.git.objects import Store

OLD_DAYS = 30
OLD_COMMITS = 50
_MOST_COMMITS = 300  # read for one page; beyond them, an age is a lower bound
_DAY_SECONDS = 24 * 60 * 60
_YEAR_2000 = 946_684_800  # archives and build tools give files such dates as 1970 and 1980


class _Committed(NamedTuple):
    """A page as it is at the commit `head`."""

    head: str
    checksum: str = ""  # empty if that commit does not have it
    time: int = 0  # of its last change
    commits: int = 0  # since then
    may_be_older: bool = False  # the history ran out first
    has_merges: bool = False  # the commits that they brought are not counted


class Ages:
    def __init__(self, bank: Bank) -> None:
        self._bank = bank
        self._has_news = False

    def label(self, name: str) -> str:
        """Such as `unchanged for 183 days and 41 commits`. Empty for a page that is not old."""
        try:
            path = self._bank.file(name)
            committed = self._committed(path)
            if committed and committed.checksum == _checksum(files.read_bytes(path) or b""):
                return _label(committed)
            return _label(_Committed("", time=int(os.path.getmtime(path))))
        except (MemoryBankError, OSError):  # whoever reads the page reports it
            return ""

    def save(self) -> None:
        if not self._has_news:
            return
        rows = [cache.line([path, page.head, page.checksum, *_numbers(page)]) for path, page in self._known.items()]
        with suppress(MemoryBankError, OSError):  # it works unsaved, only more slowly
            if self._bank.awaits_init:
                files.make_private_dir(os.path.dirname(self._cache_path))
            else:
                self._bank.private_dir(cache.FOLDER)
            files.write_atomic(self._cache_path, "".join(rows).encode(errors="replace"), mode=files.PRIVATE_FILE)

    def _committed(self, path: str) -> _Committed | None:
        repository = self._bank.repository
        if repository is None or not files.is_within(path, repository.root) or not self._head:
            return None
        relative = os.path.relpath(path, repository.root).replace(os.sep, "/")
        known = self._known.get(relative)
        if known is None or known.head != self._head:
            self._known[relative] = _from_history(self._store, self._head, relative, known)
            self._has_news = True
        return self._known[relative]

    @cached_property
    def _head(self) -> str:
        assert self._bank.repository
        head = self._bank.repository.ref("HEAD")
        if head.startswith("ref: "):
            return self._bank.repository.ref(head.removeprefix("ref: "))
        return head

    @cached_property
    def _store(self) -> "Store":
        from memory_bank.git.objects import Store

        assert self._bank.repository
        return Store(self._bank.repository)

    @cached_property
    def _cache_path(self) -> str:
        """Nothing is written in a project whose bank is only read."""
        path = cache.path_of(self._bank, cache.AGES)
        if self._bank.awaits_init:
            return os.path.join(places.state_dir(), cache.AGES, os.path.basename(path))
        return path

    @cached_property
    def _known(self) -> dict[str, _Committed]:
        known = {}
        with suppress(MemoryBankError, OSError, ValueError):  # a damaged cache is made anew
            for row in files.read_text(self._cache_path).splitlines():
                path, head, checksum, *numbers = row.removesuffix("\t").split("\t")
                moment, commits, may_be_older, has_merges = map(int, numbers)
                known[path] = _Committed(head, checksum, moment, commits, bool(may_be_older), bool(has_merges))
        return known


def _numbers(page: _Committed) -> list[str]:
    return [f"{number:d}" for number in (page.time, page.commits, page.may_be_older, page.has_merges)]


def _checksum(content: bytes) -> str:
    """A checkout may change the line endings."""
    return anchor.checksum(content.replace(b"\r\n", b"\n"))


def _from_history(store: "Store", head: str, path: str, known: _Committed | None) -> _Committed:
    """Follows the parents that have the same page, as `git log PATH` does, but no further than what is `known`."""
    page = _Committed(head)
    try:
        file_id = store.file_id(head, path)
        if not file_id:
            return page
        page = page._replace(checksum=_checksum(store.content(file_id)))
        current = head
        for count in range(_MOST_COMMITS + 1):
            if known and known.head == current and known.checksum:
                has_merges = page.has_merges or known.has_merges
                return known._replace(head=head, commits=count + known.commits, has_merges=has_merges)
            commit = store.commit(current)
            page = page._replace(time=commit.time, commits=count)
            current = next((parent for parent in commit.parents if store.file_id(parent, path) == file_id), "")
            if not current:
                return page
            if len(commit.parents) > 1:
                page = page._replace(has_merges=True)
    except git.GitError:  # as where a shallow clone ends
        pass
    return page._replace(may_be_older=True)


def _label(page: _Committed) -> str:
    days = 0
    if page.time > _YEAR_2000:
        days = int(time.time() - page.time) // _DAY_SECONDS
    if days < OLD_DAYS and page.commits < OLD_COMMITS:
        return ""
    amounts = []
    if days > 0:
        amounts.append(_amount(days, "day", is_least=page.may_be_older))
    if page.commits:
        amounts.append(_amount(page.commits, "commit", is_least=page.may_be_older or page.has_merges))
    return f"unchanged for {' and '.join(amounts)}"


def _amount(number: int, noun: str, *, is_least: bool) -> str:
    if is_least:
        return f"at least {text.count(number, noun)}"
    return text.count(number, noun)
