"""Whether a token's pattern covers a path, a host or an MCP tool.

A rule that restricts is read `widely`, and one that allows is read narrowly, so that doubt never lets a call through.
"""

import os
import sys

from memory_bank.text import globs
from memory_bank.text.host_formats import mcp_name


def comparable(path: str) -> str:
    """The path with forward slashes, and in lower case where file names usually ignore it."""
    path = path.replace(os.sep, "/")
    if sys.platform in ("darwin", "win32"):
        path = path.lower()
    return path


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is the folder or lies under it, by their spelling alone."""
    return comparable(path) == comparable(folder) or _is_under(comparable(path), comparable(folder))


def _is_under(path: str, folder: str) -> bool:
    return path.startswith(folder.rstrip("/") + "/")


def spellings(path: str, *, follow: bool = True) -> tuple[str, ...]:
    """An absolute path as it was written, and last with its links resolved. Removing a link does not `follow` it."""
    written = os.path.normpath(path)
    real = _resolved(path, follow=follow)
    if written == real:
        return (real,)
    return (written, real)


def _resolved(path: str, *, follow: bool) -> str:
    folder, name = os.path.split(path)
    if follow or name in ("", ".", ".."):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(folder), name)


def is_bare_name(pattern: str) -> bool:
    name = pattern.rstrip("/")
    return "/" not in name and name not in ("~", ".", "..", "")


def rooted(pattern: str, project: str) -> str:
    """The pattern over absolute paths. As in .gitignore, a name with no slash counts at any depth."""
    pattern = pattern.replace(os.sep, "/")
    if is_bare_name(pattern):
        pattern = f"**/{pattern}"
    absolute = os.path.join(project or os.sep, os.path.expanduser(pattern))
    return os.path.normpath(absolute).replace(os.sep, "/")


def covers_path(pattern: str, project: str, paths: tuple[str, ...], *, widely: bool, with_contents: bool) -> bool:
    """`paths` are one file's spellings. `with_contents` means that everything under it is touched too."""
    absolute = _absolute_pattern(pattern, project, widely=widely)
    prefix = _literal_prefix(absolute)
    forms = {comparable(absolute)}
    if prefix:  # the folders that a pattern names may be links themselves
        forms.add(comparable(os.path.realpath(prefix) + absolute.removeprefix(prefix)))

    if not widely:
        return any(_covers_file(form, comparable(paths[-1])) for form in forms)

    for path in map(comparable, paths):
        if any(_covers_file(form, path) or _covers_contents(form, path) for form in forms):
            return True
        holds_prefix = with_contents and _is_under(comparable(prefix), path)
        if holds_prefix and not is_bare_name(pattern) and os.path.lexists(prefix):
            return True
    return False


def _absolute_pattern(pattern: str, project: str, *, widely: bool) -> str:
    if widely and pattern.startswith("**/"):  # outside the project too
        return "/" + pattern.rstrip("/")
    return rooted(pattern, project)


def _literal_prefix(pattern: str) -> str:
    """The path before the first name that has a wildcard: `/app/src` for `/app/src/test_*.py`."""
    literal, wildcard, _ = pattern.replace("?", "*").partition("*")
    if not wildcard:
        return pattern
    return literal.rpartition("/")[0]


def _covers_file(pattern: str, path: str) -> bool:
    """Whether the pattern names the path or a folder above it."""
    return globs.matches_token(pattern, path) or globs.matches_token(pattern.rstrip("/") + "/*", path)


def _covers_contents(pattern: str, folder: str) -> bool:
    """Whether the pattern names all that is in the folder, as `dist/**` does for `dist`."""
    return pattern.endswith(("/*", "/**")) and globs.matches_token(pattern, f"{folder}/")


def host_of(url: str) -> str:
    url = url.strip()
    authority = url.partition("://")[2] or url
    for separator in "/?#\\":
        authority = authority.partition(separator)[0]
    host_and_port = authority.rpartition("@")[2]
    host = host_and_port.partition(":")[0]
    if host_and_port.startswith("["):  # an IPv6 address
        host = host_and_port[1:].partition("]")[0]
    return host.rstrip(".").lower()


def covers_host(pattern: str, host: str, *, widely: bool) -> bool:
    pattern = pattern.lower()
    if widely and pattern == f"*.{host}":
        return True
    return globs.matches_token(pattern, host)


def covers_tool(pattern: str, server: str, tool: str, *, if_unnamed: bool) -> bool:
    """`if_unnamed` is the answer where the pattern names a server and the call does not."""
    server_pattern, tool_pattern = server_and_tool(pattern)
    if not globs.matches_token(tool_pattern, mcp_name(tool)):
        return False
    if not server and if_unnamed:
        return True
    return globs.matches_token(server_pattern, mcp_name(server))


def server_and_tool(pattern: str) -> tuple[str, str]:
    server, _, tool = pattern.partition(":")
    return mcp_name(server.strip()), mcp_name(tool.strip())
