"""`file:` URIs, as MCP names local files."""

import os


def path_of(uri: str) -> str:
    """The absolute path in `file:///a%20b`, `file://localhost/a` or `file:/a`; "" for any other text."""
    if uri[:6].lower() != "file:/":
        return ""

    from urllib.parse import unquote

    path = uri[len("file:") :].partition("#")[0].partition("?")[0]
    if path.startswith("//"):
        _host, _, rest = path[2:].partition("/")
        path = f"/{rest}"
    path = unquote(path)
    if os.name == "nt" and path[2:3] == ":":
        path = path[1:]
    if "\0" in path:
        return ""
    return path
