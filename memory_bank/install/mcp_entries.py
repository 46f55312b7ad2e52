"""Entries in a host's list of MCP servers: adding our own, and putting another server behind the gate and back."""

import json
import os
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

from memory_bank import files, places
from memory_bank.config_edits.documents import Document, load_toml, with_toml_values, without_toml_table
from memory_bank.config_edits.steps import Change, Edit, EditRecord, Ledger
from memory_bank.errors import MemoryBankError
from memory_bank.hosts import installers
from memory_bank.hosts.base import mapping, sequence, string
from memory_bank.hosts.installers import McpConfig
from memory_bank.install import bundle
from memory_bank.places import MCP_SERVER_NAME

_SUMMARY = f"the {MCP_SERVER_NAME} MCP server"

_GATE_STEP = "gate"
_HEADER_VARIABLE = "MB_GATE_HEADER_"
_ORIGINAL_VARIABLE = "MB_GATE_ORIGINAL"
_CONNECTION_KEYS = ("type", "transport", "tls")
_TRANSPORTS = {"sse": "sse", "http": "http", "streamablehttp": "http"}


def server_step(agent: str) -> Edit:
    """Return the step that registers `mb mcp`. It keeps keys that the user added, and another server of that name."""
    config = installers.get(agent).mcp_config()
    return Edit(
        "mcp", config.path, partial(_add_server, agent, config), partial(_remove_server, config), files.PRIVATE_FILE
    )


def advice(agent: str) -> list[str]:
    """Return a note for the user, in a list, if another server has taken our name."""
    config = installers.get(agent).mcp_config()
    entry = _entry_with_our_name(config, files.read_exact(config.path))
    if entry is None or _is_ours(entry):
        return []
    return [
        f"{config.path} has another MCP server called {MCP_SERVER_NAME}, so ours was left out; "
        "rename that one and run `mb install`"
    ]


def _is_ours(entry: object) -> bool:
    return _mb_arguments(entry) is not None


def _mb_arguments(entry: object) -> list[Any] | None:
    """Return the arguments that an entry passes to our `mb`, or None if it starts something else."""
    if not isinstance(entry, dict) or not isinstance(entry.get("command"), str):
        return None
    return bundle.launcher_arguments([entry["command"], *sequence(entry.get("args"))])


def _is_toml(config: McpConfig) -> bool:
    return config.path.endswith(".toml")


def _entry_with_our_name(config: McpConfig, text: str) -> Any:
    """Return the entry that has our server's name, whoever wrote it, or None."""
    data = load_toml(text, config.path) if _is_toml(config) else Document(text, config.path).data
    servers = data.get(config.key, {})
    if not isinstance(servers, dict):
        raise MemoryBankError(f"{config.path}: {config.key} should hold servers by name; correct it")
    return servers.get(MCP_SERVER_NAME)


def _keys_to_set(agent: str, config: McpConfig, current: Any) -> dict[str, Any]:
    """Return the keys that our entry needs. There are none if it is right already, or is not ours."""
    if current is None:
        current = {}
    elif not _is_ours(current):
        return {}
    env = current["env"] if isinstance(current.get("env"), dict) else {}
    command, *first_arguments = bundle.launcher(agent)
    entry = {
        "command": command,
        "args": [*first_arguments, "mcp", *config.project_arguments],
        "env": env | {"MB_AGENT": agent},
    }
    return {key: value for key, value in entry.items() if current.get(key) != value}


def _add_server(agent: str, config: McpConfig, path: str, text: str) -> Change:
    wanted = _keys_to_set(agent, config, _entry_with_our_name(config, text))
    if not wanted:
        return Change(text, "")
    if _is_toml(config):
        return Change(with_toml_values(text, path, config.key, MCP_SERVER_NAME, wanted), _SUMMARY)
    document = Document(text, path)
    found = (config.key,) if config.key in document.data else ()
    for key, value in wanted.items():
        document.set([config.key, MCP_SERVER_NAME, key], value)
    return Change(document.text, _SUMMARY, found=found)


def _remove_server(config: McpConfig, path: str, text: str, record: EditRecord) -> str:
    if MCP_SERVER_NAME not in text:
        return text
    if _is_toml(config):
        is_there = _is_ours(_entry_with_our_name(config, text))
        return without_toml_table(text, path, config.key, MCP_SERVER_NAME) if is_there else text
    document = Document(text, path)
    if not _is_ours(document.get([config.key, MCP_SERVER_NAME])):
        return text
    document.remove([config.key, MCP_SERVER_NAME])
    if config.key not in record.found:
        document.prune([config.key])
    return document.text


# Putting a server behind the gate


def find_server(server: str, project: str, chosen: str | None) -> tuple[str, dict[str, Any]]:
    """Return the file that lists a server, and its entry. Raise if there is none."""
    paths = [os.path.abspath(chosen)] if chosen else _usual_files(project)
    for path in paths:
        entry = Document(files.read_exact(path), path).get(["mcpServers", server])
        if isinstance(entry, dict):
            return path, entry
    raise MemoryBankError(f"there is no server {server!r} in {' or '.join(paths)}; check the name, or give --file")


def is_wrapped(entry: object) -> bool:
    """Return True if a server's entry starts our gate."""
    return (_mb_arguments(entry) or [])[:2] == ["gate", "--name"]


def gate_step(server: str, path: str, launcher: Sequence[str] = ()) -> Edit:
    """Return the step that puts a server behind the gate."""
    return Edit(
        f"{_GATE_STEP} {server}\t", path, partial(_wrap_server, server, launcher), partial(_unwrap_server, server)
    )


def recorded_gate_steps(ledger: Ledger) -> list[Edit]:
    """Return the gate steps in the ledger. Uninstalling undoes them, or those servers would have no command."""
    steps = []
    for key in ledger.edits:
        if key.startswith(f"{_GATE_STEP} "):
            server, _, path = key.removeprefix(f"{_GATE_STEP} ").partition("\t ")
            steps.append(gate_step(server, path))
    return steps


def gate_launcher(agent: str, path: str, *, is_shared: bool) -> list[str]:
    """Return the words that start the gate. For a file that is committed, they name no one's home folder."""
    if not is_shared or not files.is_within(bundle.launcher_path(agent), places.home()):
        return bundle.launcher(agent)
    home = _config_of(path).home
    if os.name == "nt":
        home = home.replace("HOME", "USERPROFILE")
    return [home + bundle.launcher_path(agent).removeprefix(places.home())]


def ca_bundle(entry: Mapping[str, Any]) -> str:
    """Return the file of certificates that a server's entry names, or ""."""
    return string(mapping(entry.get("tls")), "caBundle")


def _usual_files(project: str) -> list[str]:
    """Return the default host's MCP files: the project's, and then the user's."""
    users = installers.get(places.DEFAULT_AGENT).mcp_config().path
    projects = os.path.join(project, places.AGENT_FOLDERS[places.DEFAULT_AGENT], os.path.basename(users))
    return list(dict.fromkeys((projects, users)))


def _config_of(path: str) -> McpConfig:
    """Return the conventions of the host that reads an MCP file, going by the folder that the file is in."""
    folder = os.path.basename(os.path.dirname(path))
    for agent in places.HOOKED_AGENTS:
        if places.AGENT_FOLDERS[agent] == folder:
            return installers.get(agent).mcp_config()
    return McpConfig(path)


def _wrapped(server: str, entry: dict[str, Any], launcher: Sequence[str], path: str) -> dict[str, Any]:
    """Return a server's entry changed so that it starts the gate, which then starts or connects to the server."""
    arguments = [*launcher[1:], "gate", "--name", server, *_config_of(path).project_arguments]
    if isinstance(entry.get("command"), str) and isinstance(entry.get("args", []), list):
        return entry | {"command": launcher[0], "args": [*arguments, "--", entry["command"], *entry.get("args", [])]}
    if not isinstance(entry.get("url"), str):
        raise MemoryBankError(f"{server} in {path} has neither a command with a list of args nor a url; correct it")
    _check_tls(server, entry, path)
    options = _connection_options(entry)
    arguments += ["--url", entry["url"], *chain.from_iterable(options.items())]
    env = dict(mapping(entry.get("env")))
    as_spelt = {key: entry[key] for key in _CONNECTION_KEYS if key in entry}
    if as_spelt != _connection_settings(options):
        env[_ORIGINAL_VARIABLE] = json.dumps(as_spelt)
    # Through the environment, which the host interpolates too and other users cannot read.
    for number, (name, value) in enumerate(mapping(entry.get("headers")).items(), 1):
        env[f"{_HEADER_VARIABLE}{number}"] = value
        arguments += ["--header-env", f"{name}={_HEADER_VARIABLE}{number}"]
    wrapped = _without(entry, "url", "headers", *_CONNECTION_KEYS) | {"command": launcher[0], "args": arguments}
    if env:
        wrapped["env"] = env
    return wrapped


def _check_tls(server: str, entry: dict[str, Any], path: str) -> None:
    for key, value in mapping(entry.get("tls")).items():
        if key != "caBundle" or not isinstance(value, str):
            raise MemoryBankError(f"the gate cannot carry tls.{key} of {server} in {path}; leave it unwrapped")


def _connection_options(entry: dict[str, Any]) -> dict[str, str]:
    """Return the gate's flags for an entry's transport and certificates."""
    named = string(mapping(entry.get("transport")), "type") or string(entry, "transport", "type")
    transport = _TRANSPORTS.get(named.lower().replace("-", "").replace("_", ""), "")
    options = {"--transport": transport, "--ca-bundle": ca_bundle(entry)}
    return {flag: value for flag, value in options.items() if value}


def _connection_settings(options: Mapping[str, str]) -> dict[str, Any]:
    """Return the entry's keys, in their usual spelling, for the gate's transport and certificate flags."""
    settings: dict[str, Any] = {}
    if "--transport" in options:
        settings["type"] = options["--transport"]
    if "--ca-bundle" in options:
        settings["tls"] = {"caBundle": options["--ca-bundle"]}
    return settings


def _unwrapped(entry: dict[str, Any]) -> dict[str, Any]:
    """Return a wrapped entry as it was before it was put behind the gate."""
    arguments = entry["args"]
    if "--" not in arguments[:-1]:
        return _unwrapped_remote(entry)
    command, *rest = arguments[arguments.index("--") + 1 :]
    unwrapped = _without(entry, "command", "args") | {"command": command}
    if rest:
        unwrapped["args"] = rest
    return unwrapped


def _unwrapped_remote(entry: dict[str, Any]) -> dict[str, Any]:
    unwrapped = _without(entry, "command", "args", "env")
    env = dict(mapping(entry.get("env")))
    headers = {}
    words = (_mb_arguments(entry) or [])[1:]
    options = list(zip(words[::2], words[1::2], strict=False))
    for flag, value in options:
        if flag == "--header-env":
            name, _, variable = str(value).partition("=")
            headers[name] = env.pop(variable, f"${{env:{variable}}}")
        elif flag == "--url":
            unwrapped["url"] = value
    unwrapped |= mapping(env.pop(_ORIGINAL_VARIABLE, "")) or _connection_settings(dict(options))
    if headers:
        unwrapped["headers"] = headers
    if env:
        unwrapped["env"] = env
    return unwrapped


def _without(entry: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key not in keys}


def _replace_entry(document: Document, server: str, old: dict[str, Any], new: dict[str, Any]) -> str:
    for key, value in new.items():
        if value != old.get(key):
            document.set(["mcpServers", server, key], value)
    for key in old.keys() - new.keys():
        document.remove(["mcpServers", server, key])
    return document.text


def _wrap_server(server: str, launcher: Sequence[str], path: str, text: str) -> Change:
    document = Document(text, path)
    entry = document.get(["mcpServers", server])
    if is_wrapped(entry):
        return Change(text, "")
    wrapped = _wrapped(server, entry, launcher, path)
    return Change(_replace_entry(document, server, entry, wrapped), f"{server} is now behind the gate")


def _unwrap_server(server: str, path: str, text: str, _record: EditRecord) -> str:
    document = Document(text, path)
    entry = document.get(["mcpServers", server])
    if not is_wrapped(entry):
        return text
    return _replace_entry(document, server, entry, _unwrapped(entry))
