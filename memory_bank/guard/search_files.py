"""The files that a search tool's globs pick out.

A search of a whole folder is no use of any one file, and neither is one with a glob such as `*.py` that merely
reaches into a denied folder: refusing those would stop most searches.
"""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import islice

from memory_bank.events import ToolCall
from memory_bank.guard import matching
from memory_bank.text import globs

_MAX_GLOB_CHARS = 64 * 1024  # with its braces expanded
_MAX_MATCHES = 500  # in one folder


def named_in(call: ToolCall, project: str, patterns: list[str]) -> list[str]:
    """Each glob, read as a path, and the files that it matches which one of the rules' `patterns` may cover."""
    roots = call.paths or (call.cwd or project,)
    found = []
    for glob in _alternatives(call.glob):
        for root in roots:
            found.append(os.path.join(root, glob.replace("**/", "")))
            if call.lists_names and globs.has_shell_wildcard(os.path.basename(glob)):
                continue  # it shows no file's text, so only what it asks for by name counts
            found += _matches(os.path.normpath(root), glob, project, patterns)
    return list(dict.fromkeys(found))


def _alternatives(text: str) -> list[str]:
    """`*.{pem,key} .env,!*.md` has three. Hosts split at spaces and commas, and `!` leaves files out."""
    found = []
    for piece in dict.fromkeys([text, *text.split()]):
        for expanded in globs.expand_braces(piece, _MAX_GLOB_CHARS):
            found += expanded.split(",")
    if len(text.split()) > 1 and globs.has_shell_wildcard(text):  # several globs, and no name with a space in it
        found = [glob for glob in found if " " not in glob]
    wanted = [glob for glob in found if glob and not glob.startswith("!") and "\0" not in glob]
    return [os.path.expanduser(glob).removeprefix("./") for glob in dict.fromkeys(wanted)]


def _matches(root: str, glob: str, project: str, patterns: list[str]) -> Iterator[str]:
    """Walking the tree would take too long, so this looks where the glob starts and in the folders that rules name."""
    above, name = os.path.split(glob)
    if _takes_any_name(name):
        return
    start = os.path.normpath(os.path.join(root, above.replace("**", ".")))
    folders = [start]
    for pattern in patterns:
        folder = _folder_of(pattern, project, name)
        reach = matching.comparable(os.path.join(root, above, ""))
        is_reached = not above or globs.matches_token(reach, matching.comparable(os.path.join(folder, "")))
        if folder and matching.is_within(folder, root) and is_reached:
            folders.append(folder)
    for folder in dict.fromkeys(folders):
        yield from islice(_files_called(name, folder), _MAX_MATCHES)


def _folder_of(pattern: str, project: str, name: str) -> str:
    """Where the files of a rule lie. A rule for a whole folder counts only against a name without wildcards."""
    path = matching.rooted(pattern, project)
    folder, last = os.path.split(path.replace("/**/", "/"))
    if not _takes_any_name(last) and not os.path.isdir(path):
        return folder
    if globs.has_shell_wildcard(name):
        return ""
    return path if os.path.isdir(path) else folder


def _takes_any_name(name: str) -> bool:
    return not name.strip("*.")


def _files_called(name: str, folder: str) -> Iterator[str]:
    try:
        children = os.listdir(folder)
    except (OSError, ValueError):
        return
    for child in children:
        path = os.path.join(folder, child)
        if fnmatchcase(child, name) and os.path.isfile(path):
            yield path
