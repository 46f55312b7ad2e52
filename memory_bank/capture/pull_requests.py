"""The pull request that a command opened or showed, kept with its branch as a line of that command's evidence."""

import re
from itertools import pairwise

from memory_bank.capture import programs
from memory_bank.capture.entries import REMARKS, Entry

_LEAD = "Pull request of "
# An address alone on its line, or as the value of a field named `url`.
_ADDRESS = r"""(?xm)
    (?: ^[ \t]* | \burl"?:\s*"? )
    ( https://[\w.:-]+/[\w./-]+/(?:pull|pulls|merge_requests|pull-requests)/\d+ )
    (?: " | \s*$ )
"""
_OTHER_BRANCH_FLAGS = ("--head", "-H", "--source-branch", "-s", "--repo", "-R")


def note(command: str, output: str, branch: str) -> str:
    """Return the line to keep, or "" unless the output names just one pull request, which is this branch's."""
    addresses = set(re.findall(_ADDRESS, output))
    if len(addresses) != 1 or not branch or not _asks_about_this_branch(command):
        return ""
    return f"{_LEAD}{branch}: {addresses.pop()}"


def with_note(entry: Entry, output: str) -> Entry:
    """Add the `note` that ends a command's output to the little that is kept of it."""
    if not read(entry.text, output):
        return entry
    evidence = "" if entry.detail in REMARKS else entry.detail
    last_line = output.rpartition("\n")[2]
    return entry._replace(detail=f"{evidence}\n{last_line}".strip())


def read(command: str, detail: str) -> tuple[str, str] | None:
    """Return the branch and the address from the `note` that ends a command's evidence."""
    last_line = detail.rpartition("\n")[2]
    if not last_line.startswith(_LEAD) or not _asks_about_this_branch(command):
        return None
    branch, _, address = last_line.removeprefix(_LEAD).partition(": ")
    return (branch, address) if re.fullmatch(_ADDRESS, address) else None


def _asks_about_this_branch(command: str) -> bool:
    """Return True for a line that ends up at `gh pr create`, `glab mr view` or the like, naming no other branch."""
    for call in reversed(programs.calls(command)):
        if call.role == "git" and call.verb in ("checkout", "switch"):
            return False
        if call.arguments[:1] in (("pr",), ("mr",)):
            return call.folder == "." and _names_no_other(call.arguments[1:])
    return False


def _names_no_other(arguments: tuple[str, ...]) -> bool:
    if any(word.partition("=")[0] in _OTHER_BRANCH_FLAGS for word in arguments):
        return False
    if arguments[:1] != ("view",):
        return arguments[:1] == ("create",)
    # A word that is no flag's value would be the number or the branch of another.
    return all(word.startswith("-") or _takes_value(before) for before, word in pairwise(arguments))


def _takes_value(flag: str) -> bool:
    return flag in ("--json", "--jq", "-q", "--output", "-F")
