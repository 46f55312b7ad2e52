"""What installing cannot do for the user, for `mb install` and `mb doctor` to pass on."""

import os
import re
from collections.abc import Iterator

from memory_bank import files, places
from memory_bank.config_edits.json_edit import Document
from memory_bank.hosts import wiring
from memory_bank.hosts.payloads import mapping
from memory_bank.install import claude_hooks, mcp_entry

_HOME_VARIABLES = {"claude-code": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}


def for_host(agent: str) -> Iterator[str]:
    path, variable = wiring.user_file(agent), _HOME_VARIABLES.get(agent, "")
    document = Document(files.read_exact(path), path)
    if (moved := os.environ.get(variable)) and os.path.realpath(moved) != os.path.realpath(places.agent_dir(agent)):
        yield f"{variable} is set, so {agent} does not read {path}; unset it, or link that folder to this one"
    if agent == "claude-code" and document.get(["disableAllHooks"]) is True:
        yield f"disableAllHooks in {path} keeps our hooks from running; remove it"
    if agent == "codex" and _awaits_approval(document, path):
        yield "Codex skips hooks until you approve them: start codex, type /hooks and trust the memory-bank entries"
    if mcp_entry.is_name_taken(agent):
        yield (
            f"{mcp_entry.config_file(agent)} has another MCP server called {mcp_entry.NAME}, so ours was left out; "
            "rename that one and run `mb install`"
        )


def _awaits_approval(document: Document, path: str) -> bool:
    """Codex keeps an approval under the entry's position. Whether its hash still matches, only Codex knows."""
    approved = mapping(mapping(mcp_entry.settings("codex").get("hooks")).get("state"))
    keys = (
        f"{path}:{re.sub('(?<=.)(?=[A-Z])', '_', event).lower()}:{number}:{place}"
        for event, found in claude_hooks.positions(document).items()
        for number, place in found
    )
    return any("trusted_hash" not in mapping(approved.get(key)) for key in keys)
