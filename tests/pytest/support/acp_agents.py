"""The pinned Gemini CLI and OpenCode as ACP agents on a MockModel. Each gives `mb run`'s options and environment."""

import json
import shlex

from support.clients import Gemini, client_env, isolated, pinned
from support.machine import write


def gemini(machine, model):
    client = Gemini(machine, model)
    command = isolated(client.argv("--acp"), model)
    return ["--agent-command", shlex.join(command)], client_env(machine) | client.env


def gemini_with_our_hooks(machine, model):
    machine.mb("install", "--agent", "gemini")
    return gemini(machine, model)


def opencode(machine, model):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{model.url}/v1", "apiKey": "dummy"},
        "models": {name: {"name": name} for name in ("usual", "chosen")},
    }
    settings = {
        "model": "mock/usual",
        "share": "disabled",
        "permission": {"edit": "ask", "bash": "ask", "memory-bank_*": "ask"},
        "provider": {"mock": provider},
    }
    write(machine.home / ".config" / "opencode" / "opencode.json", json.dumps(settings))
    off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    env = {f"OPENCODE_DISABLE_{name}": "1" for name in off} | {"npm_config_offline": "true"}
    command = isolated([pinned("opencode"), "acp"], model)
    return ["--agent-command", shlex.join(command), "--model", "mock/chosen"], client_env(machine) | env
