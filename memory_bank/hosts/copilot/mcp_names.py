"""Copilot calls an MCP tool `SERVER-TOOL`, and both halves may hold hyphens."""

import os
import re

from memory_bank import files
from memory_bank.errors import MemoryBankError
from memory_bank.hosts.copilot import folders
from memory_bank.hosts.payloads import mapping
from memory_bank.text import jsonc
from memory_bank.text.tokens import mcp_name

_USUAL_SERVERS = ("memory-bank", "github-mcp-server")
_PROJECT_FILES = (".mcp.json", os.path.join(".github", "mcp.json"))


def split(name: str, cwd: str) -> tuple[str, str]:
    """The server and the tool. The longest listed server that fits wins; without one, the last hyphen divides them."""
    paths = [os.path.join(folders.home(), folders.MCP_FILE)]
    if cwd:
        paths += [os.path.join(folder, file) for folder in files.ancestors(cwd) for file in _PROJECT_FILES]
    servers = [*_USUAL_SERVERS, *(server for path in paths for server in _listed(path))]
    fitting = [server for server in servers if mcp_name(name).startswith(mcp_name(f"{server}-"))]
    server = max(fitting, key=len, default=name.rpartition("-")[0])
    return server, name[len(server) + 1 :] if server else name


def _listed(path: str) -> list[str]:
    try:
        text = jsonc.without_comments(files.read_text(path))
    except (OSError, MemoryBankError):  # then Copilot has not read it either
        return []
    config = mapping(re.sub(r",(?=\s*[}\]])", "", text))  # Copilot allows trailing commas
    return list(mapping(config.get("mcpServers", config)))
