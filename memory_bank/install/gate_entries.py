"""`mb gate wrap` and `unwrap`: an entry of `mcp.json`, put behind the gate and back."""

import os
from functools import partial
from typing import Any

from memory_bank import files, places
from memory_bank.config_edits.json_edit import Document
from memory_bank.config_edits.ledger import EditRecord, Ledger
from memory_bank.config_edits.steps import Change, Edit
from memory_bank.errors import MemoryBankError
from memory_bank.hosts.payloads import mapping, sequence
from memory_bank.install import bundle, mcp_entry

_STEP = "gate"
_HEADER_VARIABLE = "MB_GATE_HEADER_"
_TRANSPORTS = {"sse": "sse", "http": "http", "streamable-http": "http", "streamableHttp": "http"}


def find(server: str, project: str, chosen: str | None) -> tuple[str, dict[str, Any]]:
    """The file that has the entry, and the entry."""
    usual = (os.path.join(project, ".cursor", "mcp.json"), mcp_entry.config_file("cursor"))
    paths = [os.path.abspath(chosen)] if chosen else list(dict.fromkeys(usual))
    for path in paths:
        if isinstance(entry := Document(files.read_exact(path), path).get(["mcpServers", server]), dict):
            return path, entry
    raise MemoryBankError(f"there is no server {server!r} in {' or '.join(paths)}; check the name, or give --file")


def is_wrapped(entry: object) -> bool:
    return mcp_entry.is_ours(entry) and sequence(mapping(entry).get("args"))[:2] == ["gate", "--name"]


def step(server: str, path: str, launcher: str = "") -> Edit:
    return Edit(f"{_STEP} {server}\t", path, partial(_put_in, server, launcher), partial(_take_out, server))


def recorded_steps(ledger: Ledger) -> list[Edit]:
    """Uninstalling undoes these, or the servers would be left with no command."""
    keys = (key.removeprefix(f"{_STEP} ").partition("\t ") for key in ledger.edits if key.startswith(f"{_STEP} "))
    return [step(server, path) for server, _, path in keys]


def launcher_for(agent: str, path: str, *, is_shared: bool) -> str:
    """A file that is committed names no one's home folder."""
    launcher = bundle.launcher(agent)
    return (
        ("${env:HOME}" if _is_cursors(path) else "${HOME}") + launcher[len(places.home()) :] if is_shared else launcher
    )


def _is_cursors(path: str) -> bool:
    return os.path.basename(os.path.dirname(path)) == ".cursor"


def _wrapped(server: str, entry: dict[str, Any], launcher: str, path: str) -> dict[str, Any]:
    arguments = ["gate", "--name", server, *(["--project", "${workspaceFolder}"] if _is_cursors(path) else [])]
    if isinstance(entry.get("command"), str) and isinstance(entry.get("args", []), list):
        return entry | {"command": launcher, "args": [*arguments, "--", entry["command"], *entry.get("args", [])]}
    if not isinstance(entry.get("url"), str):
        raise MemoryBankError(f"{server} in {path} has neither a command with a list of args nor a url; correct it")
    arguments += ["--url", entry["url"]]
    arguments += ["--transport", _TRANSPORTS[kind]] if (kind := str(entry.get("type"))) in _TRANSPORTS else []
    env = dict(mapping(entry.get("env")))
    # Through the environment, which the host interpolates too and other users cannot read.
    for number, (name, value) in enumerate(mapping(entry.get("headers")).items(), 1):
        env[f"{_HEADER_VARIABLE}{number}"] = value
        arguments += ["--header-env", f"{name}={_HEADER_VARIABLE}{number}"]
    kept = {key: value for key, value in entry.items() if key not in ("url", "headers", "type")}
    return kept | {"command": launcher, "args": arguments} | ({"env": env} if env else {})


def _unwrapped(entry: dict[str, Any]) -> dict[str, Any]:
    arguments, kept = entry["args"], {key: value for key, value in entry.items() if key not in ("command", "args")}
    if "--" in arguments[:-1]:
        command, *rest = arguments[arguments.index("--") + 1 :]
        return kept | {"command": command} | ({"args": rest} if rest else {})
    env, headers = dict(mapping(kept.pop("env", None))), {}
    for flag, value in zip(arguments[1::2], arguments[2::2], strict=False):
        if flag == "--header-env":
            name, _, variable = str(value).partition("=")
            headers[name] = env.pop(variable, f"${{env:{variable}}}")
        elif flag in ("--url", "--transport"):
            kept["url" if flag == "--url" else "type"] = value
    return kept | ({"headers": headers} if headers else {}) | ({"env": env} if env else {})


def _replace(document: Document, server: str, old: dict[str, Any], new: dict[str, Any]) -> str:
    for key in (key for key in new if new[key] != old.get(key)):
        document.set(["mcpServers", server, key], new[key])
    for key in old.keys() - new.keys():
        document.remove(["mcpServers", server, key])
    return document.text


def _put_in(server: str, launcher: str, path: str, text: str) -> Change:
    entry = (document := Document(text, path)).get(["mcpServers", server])
    if is_wrapped(entry):
        return Change(text, "")
    wrapped = _wrapped(server, entry, launcher, path)
    return Change(_replace(document, server, entry, wrapped), f"{server} is now behind the gate")


def _take_out(server: str, path: str, text: str, _: EditRecord) -> str:
    entry = (document := Document(text, path)).get(["mcpServers", server])
    return _replace(document, server, entry, _unwrapped(entry)) if is_wrapped(entry) else text
