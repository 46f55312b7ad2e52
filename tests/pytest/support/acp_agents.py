"""The pinned Gemini CLI and OpenCode as ACP agents on a MockModel. Each gives `mb run`'s options and environment."""

import json
import shlex

from support.clients import client_env, isolated, pinned
from support.machine import write


def gemini(machine, model):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
    }
    write(machine.home / ".gemini" / "settings.json", json.dumps(settings))
    env = {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": model.url, "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    command = isolated([pinned("gemini"), "--acp", "-m", "gemini-2.5-flash"], model)
    return ["--agent-command", shlex.join(command)], client_env(machine) | env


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
