"""Putting a configured MCP server behind the gate, unless the gate could not reach it."""

import os
from typing import Any

import httpx2

from memory_bank import files, git
from memory_bank.config_edits import steps
from memory_bank.errors import MemoryBankError
from memory_bank.gate import upstream
from memory_bank.gate.upstream import NEEDS_OAUTH
from memory_bank.install import installer, mcp_entries


def wrap(server: str, project: str, file: str | None) -> list[str]:
    path, entry = mcp_entries.find_server(server, project, file)
    agents = installer.installed_agents()
    if not agents:
        raise MemoryBankError("the entry would run the installed mb, and there is none; run `mb install` first")
    if _needs_oauth(entry, project):
        raise MemoryBankError(f"{server} needs OAuth, and {NEEDS_OAUTH}")
    repository = git.find(os.path.realpath(path))
    is_shared = repository is not None and repository.may_track(os.path.realpath(path))
    step = mcp_entries.gate_step(server, path, mcp_entries.gate_launcher(agents[0], path, is_shared=is_shared))
    with files.locked(installer.lock_file()):
        done = step.apply(steps.load_ledger(), dry_run=False)
    return list(map(str, done)) or [f"{server} is behind the gate already"]


def unwrap(server: str, project: str, file: str | None) -> list[str]:
    path, entry = mcp_entries.find_server(server, project, file)
    if not mcp_entries.is_wrapped(entry):
        return [f"{server} is not behind the gate"]
    with files.locked(installer.lock_file()):
        record = steps.load_ledger()
        done = mcp_entries.gate_step(server, path).revert(record, dry_run=False)
        record.save()
    return list(map(str, done))


def _needs_oauth(entry: dict[str, Any], project: str) -> bool:
    """Return True if the entry says that it uses OAuth, or has no headers and its server answers 401."""
    if "auth" in entry or "oauth" in entry:
        return True
    url = entry.get("url")
    bundle = mcp_entries.ca_bundle(entry)
    if not isinstance(url, str) or entry.get("headers") or "${" in url + bundle:
        return False
    verify = upstream.ssl_context(bundle, project)
    try:
        with httpx2.stream("POST", url, json={}, timeout=5, verify=verify) as response:
            return response.status_code == 401
    except (httpx2.HTTPError, httpx2.InvalidURL):
        return False
