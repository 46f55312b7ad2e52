"""Registering `mb mcp` with each host. Keys that the user adds to our entry stay, and so does another's entry."""

from functools import partial
from typing import Any

from memory_bank import files
from memory_bank.config_edits import toml_edit
from memory_bank.config_edits.json_edit import Document
from memory_bank.config_edits.ledger import EditRecord
from memory_bank.config_edits.steps import Change, Edit
from memory_bank.errors import MemoryBankError
from memory_bank.hosts import installers
from memory_bank.hosts.installers import McpConfig
from memory_bank.hosts.payloads import sequence
from memory_bank.install import bundle, launchers

NAME = "memory-bank"
_SUMMARY = f"the {NAME} MCP server"


def step(agent: str) -> Edit:
    """Return the step that registers `mb mcp`. It keeps keys that the user added, and another server of that name."""
    config = installers.get(agent).mcp_config()
    return Edit("mcp", config.path, partial(_put_in, agent, config), partial(_take_out, config), files.PRIVATE_FILE)


def advice(agent: str) -> list[str]:
    """Return a note for the user, in a list, if another server has taken our name."""
    config = installers.get(agent).mcp_config()
    entry = _entry(config, files.read_exact(config.path))
    if entry is None or is_ours(entry):
        return []
    return [
        f"{config.path} has another MCP server called {NAME}, so ours was left out; "
        "rename that one and run `mb install`"
    ]


def is_ours(entry: object) -> bool:
    return arguments(entry) is not None


def arguments(entry: object) -> list[Any] | None:
    """Return the arguments that an entry passes to our `mb`, or None if it starts something else."""
    if not isinstance(entry, dict) or not isinstance(entry.get("command"), str):
        return None
    return launchers.arguments([entry["command"], *sequence(entry.get("args"))])


def _is_toml(config: McpConfig) -> bool:
    return config.path.endswith(".toml")


def _entry(config: McpConfig, text: str) -> Any:
    """Return the entry that has our server's name, whoever wrote it, or None."""
    data = toml_edit.loads(text, config.path) if _is_toml(config) else Document(text, config.path).data
    servers = data.get(config.key, {})
    if not isinstance(servers, dict):
        raise MemoryBankError(f"{config.path}: {config.key} should hold servers by name; correct it")
    return servers.get(NAME)


def _wanted(agent: str, config: McpConfig, current: Any) -> dict[str, Any]:
    """Return the keys that our entry needs. There are none if it is right already, or is not ours."""
    if current is None:
        current = {}
    elif not is_ours(current):
        return {}
    env = current["env"] if isinstance(current.get("env"), dict) else {}
    command, *first_arguments = bundle.launcher(agent)
    entry = {
        "command": command,
        "args": [*first_arguments, "mcp", *config.project_arguments],
        "env": env | {"MB_AGENT": agent},
    }
    return {key: value for key, value in entry.items() if current.get(key) != value}


def _put_in(agent: str, config: McpConfig, path: str, text: str) -> Change:
    wanted = _wanted(agent, config, _entry(config, text))
    if not wanted:
        return Change(text, "")
    if _is_toml(config):
        return Change(toml_edit.with_values(text, path, config.key, NAME, wanted), _SUMMARY)
    document = Document(text, path)
    found = (config.key,) if config.key in document.data else ()
    for key, value in wanted.items():
        document.set([config.key, NAME, key], value)
    return Change(document.text, _SUMMARY, found=found)


def _take_out(config: McpConfig, path: str, text: str, record: EditRecord) -> str:
    if NAME not in text:
        return text
    if _is_toml(config):
        is_there = is_ours(_entry(config, text))
        return toml_edit.without_table(text, path, config.key, NAME) if is_there else text
    document = Document(text, path)
    if not is_ours(document.get([config.key, NAME])):
        return text
    document.remove([config.key, NAME])
    if config.key not in record.found:
        document.prune([config.key])
    return document.text
