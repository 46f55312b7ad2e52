"""The commits that changed a folder, a file, or some of its lines. Paths are relative to the project."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from memory_bank.anchors import anchor, history, line_ranges
from memory_bank.bank.model import Bank

# Each commit starts with \x01, and \x02 ends each field. The names that `--name-only` adds come last.
_FORMAT = "--format=%x01%h%x02%at%x02%s%x02%b%x02"
_BARE_DIFF = ("-U0", "--inter-hunk-context=0", "-M", "--text", "--no-color", "--no-ext-diff", "--no-textconv")
_MOST_NAMES = 200
ROOT = "./"


class Commit(NamedTuple):
    id: str
    time: float
    subject: str
    body: str
    file: str  # what the file was called then, from the repository's root; "" if that was not asked


def of_file(bank: Bank, path: str) -> tuple[list[Commit], list[str]]:
    """The file's commits and the names that it has had, both latest first."""
    if bank.repository is None or not history.has_commits(bank):
        return [], [path]
    committed = _committed_name(bank, path)
    commits = list(_parse(_git(bank, "log", "--follow", "--name-only", "-z", _FORMAT, "--", committed)))
    names = [path, committed]
    for commit in commits:
        if commit.file and (name := bank.relative(os.path.join(bank.repository.root, commit.file))):
            names.append(name)
    return commits, names


def of_line(bank: Bank, path: str, line: int) -> list[Commit] | None:
    """Latest first. None if the line is not committed yet."""
    if bank.repository is None or not _can_blame(bank, path, line):
        return None
    blame = _git(bank, "-c", "core.quotePath=false", "blame", "-w", "--porcelain", f"-L{line},{line}", "--", path)
    commit, line_then = blame.split()[:2]
    if not commit.strip("0"):
        return None
    name_then = _unquoted(blame.partition("\nfilename ")[2].partition("\n")[0])
    lines = f"-L{line_then},{line_then}:{name_then}"
    return list(_parse(_git(bank, "-C", bank.repository.root, "log", "-s", _FORMAT, lines, commit)))


def of_lines(bank: Bank, path: str, lines: range) -> tuple[list[Commit], bool]:
    """Latest first, and whether some of the lines are not committed yet."""
    if len(lines) == 1:
        found = of_line(bank, path, lines.start)
        return found or [], found is None
    committed = _committed_name(bank, path)
    if not _can_blame(bank, path, lines[-1]) or not _git(bank, "ls-tree", "HEAD", "--", committed):
        return [], True
    diff = _git(bank, "diff", *_BARE_DIFF, "HEAD", "--", committed, path)
    then = line_ranges.in_commit(lines, diff)
    if not then.lines:
        return [], True
    log = _git(bank, "log", "-s", _FORMAT, f"-L{then.lines.start},{then.lines[-1]}:{committed}")
    return list(_parse(log)), then.has_changes


def was_folder(bank: Bank, path: str) -> bool:
    if bank.repository is None or not history.has_commits(bank):
        return False
    return bool(_git(bank, "log", "-1", "--format=%h", "--", f"{path}/"))


def of_folder(bank: Bank, folder: str) -> tuple[list[Commit], list[str]]:
    """Its commits, latest first, and its names: its own, then those of the folders and files that moved into it.

    A folder's name ends with a slash.
    """
    names = [folder]
    if bank.repository is None or not history.has_commits(bank):
        return [], names
    latest = [] if folder == ROOT else [folder]
    while latest:
        latest = [name for name in _moved_into(bank, latest) if name not in names][: _MOST_NAMES - len(names)]
        names += latest
    return list(_parse(_git(bank, "log", _FORMAT, "--", *names))), names


def is_under(path: str, names: Iterable[str]) -> bool:
    """Whether a path is one of these files or folders, or lies in one."""
    return any(name in (path, ROOT) or (name.endswith("/") and f"{path}/".startswith(name)) for name in names)


def _moved_into(bank: Bank, names: list[str]) -> list[str]:
    """Without names that are in use again, since their later history is another file's."""
    renames = ("--full-diff", "--relative", "-M", "--diff-filter=R", "--name-status", "-z", "--format=")
    fields = _git(bank, "log", *renames, "--", *names).split("\0")
    found = []
    for old, new in zip(fields[1::3], fields[2::3], strict=False):
        if is_under(new, names) and not is_under(old, names) and not anchor.exists(bank, old):
            found.append(_former_folder(bank, old, new, names) or old)
    return list(dict.fromkeys(found))


def _former_folder(bank: Bank, old: str, new: str, names: list[str]) -> str:
    """`billing/` for `billing/a.py`, which is now `pay/a.py`, unless `billing/` is still there."""
    folder = next(name for name in names if is_under(new, [name]))
    former = old.removesuffix(new.removeprefix(folder))
    if former.endswith("/") and not anchor.exists(bank, former):
        return former
    return ""


def _committed_name(bank: Bank, path: str) -> str:
    """The name before a rename that is staged and not yet committed."""
    fields = _git(bank, "diff", "--cached", "--relative", "-M", "--diff-filter=R", "--name-status", "-z").split("\0")
    old_names, new_names = fields[1::3], fields[2::3]
    return dict(zip(new_names, old_names, strict=False)).get(path, path)


def _can_blame(bank: Bank, path: str, line: int) -> bool:
    """Git fails on an untracked file, and on a line that it does not count: in a link, or after a bare CR."""
    if os.path.realpath(os.path.join(bank.project, path)) != os.path.normpath(os.path.join(bank.project, path)):
        return False
    content = anchor.content(bank, path) or b""
    if line > content.removesuffix(b"\n").count(b"\n") + 1:
        return False
    return bool(_git(bank, "ls-files", "--", path) or _git(bank, "ls-tree", "HEAD", "--", path))


def _unquoted(name: str) -> str:
    """Git writes a name that holds a quote or a backslash as a C string."""
    if not name.startswith('"'):
        return name
    return name[1:-1].encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")


def _parse(log: str) -> Iterator[Commit]:
    for block in log.split("\x01")[1:]:
        fields = block.split("\x02")
        if len(fields) == 5 and fields[1].isdecimal():
            identifier, time, subject, body, file = fields
            yield Commit(identifier, float(time), subject, body.strip(), file.strip("\0\n"))


def _git(bank: Bank, *arguments: str) -> str:
    return history.ask_git(bank.project, "--literal-pathspecs", *arguments)
