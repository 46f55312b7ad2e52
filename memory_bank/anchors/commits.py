"""The commits that changed a file, or one of its lines. Paths are relative to the project."""

import os
from collections.abc import Iterator

from memory_bank.anchors import anchor, history
from memory_bank.bank.model import Bank
from memory_bank.hints import NamedTuple

# Each commit starts with \x01, and \x02 ends each field. The names that `--name-only` adds come last.
_FORMAT = "--format=%x01%h%x02%at%x02%s%x02%b%x02"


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
