"""Where hosts keep their files, and where we keep ours."""

from __future__ import annotations

import json
import os
import sys
from functools import cache

from memory_bank import files
from memory_bank.errors import MemoryBankError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The table of hosts: each one's name, and its folder in the home. Its code is the module of that name in `hosts/`.
# The table stands this low because a bank's resolver needs the folders too.
_HOSTS = {
    "cursor": ".cursor",
    "claude-code": ".claude",
    "codex": ".codex",
    "gemini": ".gemini",
    "copilot": ".copilot",
}
_OTHER_FOLDER_IN_PROJECTS = {"copilot": ".github"}
# Variables that move a host's folder. Gemini CLI's names the folder above, as HOME does.
FOLDER_VARIABLES = {
    "claude-code": "CLAUDE_CONFIG_DIR",
    "codex": "CODEX_HOME",
    "gemini": "GEMINI_CLI_HOME",
    "copilot": "COPILOT_HOME",
}
OTHER_AGENT = "other"  # holds the global banks of a user who has no host's folder
# We have no hooks for these, but they may have a registry: skill-memory-bank writes them too.
_REGISTRY_ONLY = {
    "opencode": ".config/opencode",
    "pi": ".pi/agent",
    "windsurf": ".windsurf",
    "cline": ".cline",
    "kilo": ".kilocode",
    OTHER_AGENT: ".agents",
}
HOOKED_AGENTS = tuple(_HOSTS)
DEFAULT_AGENT = HOOKED_AGENTS[0]
AGENT_FOLDERS = _HOSTS | _REGISTRY_ONLY
PROJECT_FOLDERS = _HOSTS | _OTHER_FOLDER_IN_PROJECTS
RULE_FILE = os.path.join(".cursor", "rules", "memory-bank-brief.mdc")  # in a project
BUNDLE = os.path.join("skills", "memory-bank")  # in a host's folder
MCP_SERVER_NAME = "memory-bank"
# Our MCP server offers exactly these, in this order. An unattended `mb run` lets its agents call all of them.
MCP_TOOLS = ("context", "recall", "show", "why", "check", "note", "remember", "task", "done")
BAKED_FILE = os.path.join(".runtime", "paths.json")
PACKAGE = os.path.dirname(os.path.abspath(__file__))


def home() -> str:
    return os.path.expanduser("~")


def named_agent() -> str:
    """Return what `MB_AGENT` says, which may be no host at all."""
    return os.environ.get("MB_AGENT", "").strip().lower() or DEFAULT_AGENT


def current_agent() -> str:
    agent = named_agent()
    if agent not in AGENT_FOLDERS:
        raise MemoryBankError(f"MB_AGENT={agent} names no host; use one of {', '.join(AGENT_FOLDERS)}")
    return agent


def usual_agent_dir(agent: str) -> str:
    """Return a host's folder in the home, whatever its variable says."""
    return os.path.normpath(os.path.join(home(), AGENT_FOLDERS[agent]))


def agent_dir(agent: str) -> str:
    """Return the folder that a host reads, which its variable may have moved."""
    usual = usual_agent_dir(agent)
    moved = os.environ.get(FOLDER_VARIABLES[agent]) if agent in FOLDER_VARIABLES else None
    if not moved:
        return usual
    if FOLDER_VARIABLES[agent] == "GEMINI_CLI_HOME":
        moved = os.path.join(moved, AGENT_FOLDERS[agent])
    # Another spelling of the usual folder would change our commands, and so void Codex's approval of them.
    return usual if os.path.realpath(moved) == os.path.realpath(usual) else os.path.abspath(moved)


def bundle_dir(agent: str) -> str:
    return os.path.join(agent_dir(agent), BUNDLE)


def shipped_dir() -> str:
    """Return the folder with this code's hooks, adapters and VERSION: a wheel's, a bundle or a checkout."""
    in_wheel = os.path.join(PACKAGE, "_bundle")
    return in_wheel if os.path.isdir(in_wheel) else os.path.dirname(PACKAGE)


def version() -> str:
    return files.read_text(os.path.join(shipped_dir(), "VERSION")).strip()


def skill_root() -> str:
    """Return the bundle whose rules and adapters are in force."""
    candidates = [os.environ.get("MB_SKILL_ROOT"), os.path.dirname(PACKAGE), *map(bundle_dir, HOOKED_AGENTS)]
    for folder in candidates:
        if folder and all(os.path.isfile(os.path.join(folder, name)) for name in ("SKILL.md", "VERSION")):
            return folder
    return shipped_dir()


def adapter_text(name: str) -> str:
    """Return a file of `adapters/` from the skill root, or our own if that is another tool's and lacks it."""
    own = files.read_text(os.path.join(skill_root(), "adapters", name))
    return own or files.read_text(os.path.join(shipped_dir(), "adapters", name))


@cache
def baked() -> dict[str, Any]:
    """Return the paths that the installer saved, so that hooks need not work them out. Only a bundle has any."""
    return dict(json.loads(files.read_text(os.path.join(os.path.dirname(PACKAGE), BAKED_FILE)) or "{}"))


def python_version() -> str:
    """Return as much of Python's version as installed packages depend on."""
    return f"{sys.version_info.major}.{sys.version_info.minor}"


def add_site_packages() -> None:
    """Hooks run with `-S`; this lets them import our dependencies when they must."""
    sys.path.extend(path for path in baked().get("site_packages", ()) if path not in sys.path)


def python_command(module: str, *arguments: str) -> list[str]:
    """Return the command that calls `main(*arguments)` of one of our modules, in a new Python with our libraries."""
    # Never the working folder: a project must not be able to supply a module.
    search_path = [os.path.dirname(PACKAGE), *filter(os.path.isabs, sys.path)]
    code = f"import sys; sys.path[:] = {search_path!a}; from {module} import main; main(*sys.argv[1:])"
    return [sys.executable, "-I", "-S", "-B", "-X", "utf8", "-c", code, *arguments]


def config_dir() -> str:
    return os.environ.get("MB_CONFIG_DIR") or _own_dir("user_config_dir", os.environ.get("HOME"))


def state_dir() -> str:
    return os.environ.get("MB_STATE_DIR") or _own_dir("user_state_dir", os.environ.get("HOME"))


def worktrees_dir() -> str:
    return os.path.join(state_dir(), "worktrees")


def waiting_dir() -> str:
    """Holds chats in a folder of several projects, until they act in one."""
    return os.path.realpath(os.path.join(state_dir(), "waiting"))


@cache
def _own_dir(kind: str, _home: str | None) -> str:
    if kind in baked():
        return str(baked()[kind])
    import platformdirs

    return str(getattr(platformdirs, kind)("memory-bank", appauthor=False))


def is_expanded(path: str) -> bool:
    """Return True if a host gave a real path. Some of Cursor's runtimes leave `${workspaceFolder}` as it is."""
    return bool(path) and "${" not in path
