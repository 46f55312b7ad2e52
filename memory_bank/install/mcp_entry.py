"""Registering `mb mcp` with each host. Keys that the user adds to our entry stay, and so does another's entry."""

import os
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import tomlkit

from memory_bank import files, places
from memory_bank.config_edits.json_edit import Document
from memory_bank.config_edits.ledger import EditRecord
from memory_bank.config_edits.steps import Change, Edit
from memory_bank.errors import MemoryBankError
from memory_bank.install import bundle

NAME = "memory-bank"
_SUMMARY = f"the {NAME} MCP server"
_JSON_KEY, _TOML_KEY = "mcpServers", "mcp_servers"


def config_file(agent: str) -> str:
    if agent == "claude-code":
        return os.path.join(places.home(), ".claude.json")
    return os.path.join(places.agent_dir(agent), "config.toml" if agent == "codex" else "mcp.json")


def step(agent: str) -> Edit:
    put_in, take_out = (_put_in_toml, _take_out_toml) if agent == "codex" else (_put_in_json, _take_out_json)
    return Edit("mcp", config_file(agent), partial(put_in, agent), take_out, files.PRIVATE_FILE)


def settings(agent: str) -> dict[str, Any]:
    path = config_file(agent)
    return _toml(path, files.read_exact(path)) if agent == "codex" else Document(files.read_exact(path), path).data


def is_name_taken(agent: str) -> bool:
    entry = _servers(config_file(agent), settings(agent), _TOML_KEY if agent == "codex" else _JSON_KEY).get(NAME)
    return entry is not None and not is_ours(entry)


def is_ours(entry: object) -> bool:
    command = entry.get("command") if isinstance(entry, dict) else None
    return isinstance(command, str) and "/skills/memory-bank/scripts/mb" in command.replace("\\", "/")


def _servers(path: str, data: Mapping[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(servers := data.get(key, {}), dict):
        raise MemoryBankError(f"{path}: {key} should hold servers by name; correct it")
    return servers


def _wanted(agent: str, current: Any) -> dict[str, Any]:
    """The keys to set. None are, in another's entry or in one that is right."""
    if current is not None and not is_ours(current):
        return {}
    current = current or {}
    env = current["env"] if isinstance(current.get("env"), dict) else {}
    entry = {
        "command": bundle.launcher(agent),
        # Cursor starts a user's server in the home folder.
        "args": ["mcp", "--project", "${workspaceFolder}"] if agent == "cursor" else ["mcp"],
        "env": env | {"MB_AGENT": agent},
    }
    return {key: value for key, value in entry.items() if current.get(key) != value}


def _put_in_json(agent: str, path: str, text: str) -> Change:
    document = Document(text, path)
    found = (_JSON_KEY,) if _JSON_KEY in document.data else ()
    wanted = _wanted(agent, _servers(path, document.data, _JSON_KEY).get(NAME))
    for key, value in wanted.items():
        document.set([_JSON_KEY, NAME, key], value)
    return Change(document.text if wanted else text, _SUMMARY, found=found)


def _take_out_json(path: str, text: str, record: EditRecord) -> str:
    if NAME not in text or not is_ours((document := Document(text, path)).get([_JSON_KEY, NAME])):
        return text
    document.remove([_JSON_KEY, NAME])
    if _JSON_KEY not in record.found:
        document.prune([_JSON_KEY])
    return document.text


def _toml(path: str, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text.lstrip("\ufeff"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise MemoryBankError(f"{path} is not valid TOML: {error}; correct it") from None


def _put_in_toml(agent: str, path: str, text: str) -> Change:
    data = _toml(path, text)
    current = _servers(path, data, _TOML_KEY).get(NAME)
    if not (wanted := _wanted(agent, current)):
        return Change(text, "")
    newline = files.newline_of(text)
    if current is None:
        # At the end it can disturb nothing. That is allowed unless the servers are an inline table.
        table = tomlkit.dumps({_TOML_KEY: {NAME: wanted}}).replace("\n", newline)
        longer = text + (newline * (1 if text.endswith("\n") else 2) if text.strip() else "") + table
        with suppress(MemoryBankError):
            _toml(path, longer)
            return Change(longer, _SUMMARY)
    document: Any = tomlkit.parse(text.lstrip("\ufeff"))
    if current is None:
        document[_TOML_KEY][NAME] = tomlkit.inline_table()
    for key, value in wanted.items():
        document[_TOML_KEY][NAME][key] = value
    _toml(path, changed := tomlkit.dumps(document))
    return Change(changed, _SUMMARY)


def _take_out_toml(path: str, text: str, _: EditRecord) -> str:
    if NAME not in text or not is_ours(_servers(path, _toml(path, text), _TOML_KEY).get(NAME)):
        return text
    document: Any = tomlkit.parse(text.lstrip("\ufeff"))
    del document[_TOML_KEY][NAME]
    _toml(path, changed := tomlkit.dumps(document))
    return changed
