"""Whether a token's pattern covers a path, a host or an MCP tool.

A rule that restricts is read `widely`, and one that allows is read narrowly, so that doubt never lets a call through.
"""

import os
import sys

from memory_bank.guard.tokens import glob


def comparable(path: str) -> str:
    """With forward slashes, and in lower case where file names usually ignore it."""
    path = path.replace(os.sep, "/")
    return path.lower() if sys.platform in ("darwin", "win32") else path


def spellings(path: str, *, follow: bool = True) -> tuple[str, ...]:
    """An absolute path as it was written, and last with its links resolved. Removing a link does not `follow` it."""
    folder, name = os.path.split(path)
    is_whole = follow or name in ("", ".", "..")
    written = os.path.normpath(path)
    real = os.path.realpath(path) if is_whole else os.path.join(os.path.realpath(folder), name)
    return (real,) if written == real else (written, real)


def is_bare_name(pattern: str) -> bool:
    return "/" not in pattern.rstrip("/") and pattern.rstrip("/") not in ("~", ".", "..", "")


def rooted(pattern: str, project: str) -> str:
    """The pattern over absolute paths. As in .gitignore, a name with no slash counts at any depth."""
    pattern = pattern.replace(os.sep, "/")
    pattern = f"**/{pattern}" if is_bare_name(pattern) else os.path.expanduser(pattern)
    return os.path.normpath(os.path.join(project or os.sep, pattern)).replace(os.sep, "/")


def covers_path(pattern: str, project: str, paths: tuple[str, ...], *, widely: bool, with_contents: bool) -> bool:
    """`paths` are one file's spellings. `with_contents` means that everything under it is touched too."""
    whole = f"/{pattern.rstrip('/')}" if widely and pattern.startswith("**/") else rooted(pattern, project)
    fixed = whole[: len(whole.replace("?", "*").partition("*")[0])]
    fixed = whole if fixed == whole else fixed.rpartition("/")[0]
    # The folders that a pattern names may be links themselves.
    forms = {whole, os.path.realpath(fixed) + whole[len(fixed) :] if fixed else whole}
    for path in map(comparable, paths if widely else paths[-1:]):
        for form in map(comparable, forms):
            if glob(form, path) or glob(f"{form.rstrip('/')}/*", path):
                return True
            if widely and form.endswith(("/*", "/**")) and glob(form, f"{path}/"):
                return True
        is_above = comparable(fixed).startswith(f"{path.rstrip('/')}/")
        if widely and with_contents and is_above and not is_bare_name(pattern) and os.path.lexists(fixed):
            return True
    return False


def host_of(url: str) -> str:
    rest = url.strip().partition("://")[2] or url.strip()
    for separator in "/?#\\":
        rest = rest.partition(separator)[0]
    rest = rest.rpartition("@")[2]
    return (rest[1:].partition("]")[0] if rest.startswith("[") else rest.partition(":")[0]).rstrip(".").lower()


def covers_host(pattern: str, host: str, *, widely: bool) -> bool:
    pattern = pattern.lower()
    return glob(pattern, host) or (widely and pattern == f"*.{host}")


def covers_tool(pattern: str, server: str, tool: str, *, if_unnamed: bool) -> bool:
    """`if_unnamed` is the answer where the pattern names a server and the call does not."""
    server_pattern, tool_pattern = server_and_tool(pattern)
    fits_server = glob(server_pattern, server.lower()) or (not server and if_unnamed)
    return fits_server and glob(tool_pattern, tool.lower())


def server_and_tool(pattern: str) -> tuple[str, str]:
    server, _, tool = pattern.lower().partition(":")
    return server.strip(), tool.strip()
