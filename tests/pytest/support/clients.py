"""The pinned coding clients, run on a Machine against a MockModel.

    with MockModel() as model:
        run = ClaudeCode(machine, model).run(project.path, "Fix it", Shell("make"), Say("Fixed."))
    assert "[MEMORY BANK: ACTIVE]" in run.requests[0].text

Other clients can use `client_env` and `isolated`.
"""

import json
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

from support.machine import TOOLS, write
from support.mock_model import Call, FindTools, Mcp, Read, Write

CODEX_ORIGINATOR = "CODEX_INTERNAL_ORIGINATOR_OVERRIDE"
_CODING_CLIENTS = {"claude", "codex", "copilot", "gemini", "opencode", "cursor", "cursor-agent", "agent", "mb"}


def pinned(name):
    if not (TOOLS / name).exists():
        pytest.fail(f"{name} is not in .tools; run scripts/test --setup")
    return str(TOOLS / name)


def client_env(machine):
    """The machine's environment, with a PATH of links to node and the system's programs, but for coding clients."""
    folder = machine.root / "bin"
    if not folder.exists():
        folder.mkdir()
        system = [path for parent in ("/bin", "/usr/bin") for path in Path(parent).iterdir()]
        programs = {path.name: path for path in system} | {"node": shutil.which("node")}
        for name in programs.keys() - _CODING_CLIENTS:
            (folder / name).symlink_to(programs[name])
    return machine.env | {"PATH": str(folder), "SHELL": "/bin/bash"}


@cache
def _unshare():
    program = shutil.which("unshare")
    if not program:
        return None
    for options in (["--net"], ["--net", "--map-root-user"]):
        if subprocess.run([program, *options, "true"], capture_output=True).returncode == 0:
            return [program, *options]
    return None


def isolated(command, model):
    """The command, wrapped so that its only network is a loopback with the mock on it, where the system allows."""
    command = [str(part) for part in command]
    if not _unshare():
        return command
    relay = [sys.executable, "-I", "-S", str(Path(__file__).with_name("loopback.py"))]
    return [*_unshare(), *relay, str(model.port), model.socket_path, *command]


class Run(NamedTuple):
    chat_id: str
    requests: list  # what the model was sent, in order
    stdout: str
    stderr: str

    @property
    def told(self):
        """The text of the last request, which repeats the whole chat."""
        return self.requests[-1].text


class _Client:
    def __init__(self, machine, model):
        self.machine, self.model = machine, model

    def _execute(self, command, folder, env):
        env = {name: value for name, value in env.items() if value is not None}
        return self.machine.run(*isolated(command, self.model), cwd=folder, env=client_env(self.machine) | env)


class ClaudeCode(_Client):
    agent = "claude-code"

    def command(self, *arguments, folder=None, env=None):
        """Any `claude` command."""
        quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY")
        own = {"ANTHROPIC_BASE_URL": self.model.url, "ANTHROPIC_API_KEY": "dummy", "DISABLE_ERROR_REPORTING": "1"}
        own["CLAUDE_CODE_ENTRYPOINT"] = "terminal"  # as a front end names itself; a test of scripts passes None
        return self._execute([pinned("claude"), *arguments], folder, dict.fromkeys(quiet, "1") | own | (env or {}))

    def run(self, folder, prompt, *steps, resume=None, options=(), env=None):
        """One turn, in which edits, shell commands and the scripted MCP tools need no approval."""
        self.model.script(*steps)
        allowed = ["Bash", "Read", *{f"mcp__{step.server}" for step in steps if isinstance(step, Mcp)}]
        arguments = ["-p", prompt, "--output-format", "json", "--permission-mode", "acceptEdits", *options]
        arguments += ["--allowedTools", ",".join(allowed)]
        if resume:
            arguments += ["--resume", resume]
        result = self.command(*arguments, folder=folder, env=env)
        return Run(json.loads(result.stdout)["session_id"], self.model.requests, result.stdout, result.stderr)

    def transcript(self, chat_id):
        return next((self.machine.home / ".claude" / "projects").glob(f"*/{chat_id}.jsonl"))


class Gemini(_Client):
    agent = "gemini"

    def __init__(self, machine, model):
        """Only its settings can turn off updates and statistics, so they are added to what the test put there."""
        super().__init__(machine, model)
        self.env = {
            "GEMINI_API_KEY": "dummy",
            "GOOGLE_GEMINI_BASE_URL": model.url,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }
        self.configure(
            security={"auth": {"selectedType": "gemini-api-key"}},
            general={"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            privacy={"usageStatisticsEnabled": False},
            telemetry={"enabled": False},
        )

    def configure(self, **settings):
        path = self.machine.home / ".gemini" / "settings.json"
        present = json.loads(path.read_text()) if path.exists() else {}
        write(path, json.dumps(present | settings))

    def argv(self, *arguments):
        return [pinned("gemini"), "-m", "gemini-2.5-flash", *arguments]

    def run(self, folder, prompt, *steps, resume=None):
        """One turn, in which no tool needs approval."""
        self.model.script(*steps)
        arguments = ["-p", prompt, "--output-format", "json", "--yolo"]
        if resume:
            arguments += ["--resume", resume]
        result = self._execute(self.argv(*arguments), folder, self.env)
        return Run(json.loads(result.stdout)["session_id"], self.model.requests, result.stdout, result.stderr)


def _with_tool_searches(steps):
    for step in steps:
        if isinstance(step, Mcp):
            yield FindTools(f"{step.server} {step.tool}")
        yield step


class Codex(_Client):
    agent = "codex"

    def command(self, *arguments, folder=None, env=None):
        """Any `codex` command. The mock is named by options, so config.toml stays as the test left it."""
        own = {"MOCK_KEY": "dummy", CODEX_ORIGINATOR: "codex_cli_rs"}  # as a person's Codex names itself
        return self._execute(self.argv(*arguments), folder, own | (env or {}))

    def argv(self, *arguments):
        (self.machine.home / ".codex").mkdir(exist_ok=True)
        provider = f'name="mock", base_url="{self.model.url}/v1", wire_api="responses", env_key="MOCK_KEY"'
        settings = (
            'model="gpt-5.5"',  # a model that Codex does not know is not offered apply_patch
            'model_provider="mock"',
            f"model_providers.mock={{{provider}}}",
            "check_for_update_on_startup=false",
            *(f"{name}=false" for name in ("analytics.enabled", "feedback.enabled")),
            *(f"features.{name}=false" for name in ("plugins", "apps")),
        )
        return [pinned("codex"), *(part for setting in settings for part in ("-c", setting)), *arguments]

    def run(self, folder, prompt, *steps, resume=None, options=(), env=None, trust_hooks=True, sandbox=None):
        """One turn. An `Mcp` step takes two requests, since the tool must be searched for first.

        The server's entry needs `required = true` to be ready in time, and a tool that writes needs
        `default_tools_approval_mode = "approve"`: pass them as `options=["-c", "mcp_servers.NAME.KEY=VALUE"]`.
        """
        self.model.script(*_with_tool_searches(steps))
        arguments = ["exec", "--json", "--skip-git-repo-check", "--sandbox", sandbox or "workspace-write"]
        if trust_hooks:
            arguments.append("--dangerously-bypass-hook-trust")
        if resume:
            arguments += ["resume", resume]
        result = self.command(*options, *arguments, prompt, folder=folder, env=env)
        started = json.loads(result.stdout.splitlines()[0])
        return Run(started["thread_id"], self.model.requests, result.stdout, result.stderr)

    def transcript(self, chat_id):
        return next((self.machine.home / ".codex" / "sessions").rglob(f"*{chat_id}.jsonl"))


def _in_copilots_names(step):
    """It speaks OpenCode's API, but has tools of its own."""
    match step:
        case Write(path, content):
            return Call("create", {"path": str(path), "file_text": content})
        case Read(path):
            return Call("view", {"path": str(path)})
        case Mcp(server, tool, arguments):
            return Call(f"{server}-{tool}", arguments)
    return step


class Copilot(_Client):
    agent = "copilot"

    def __init__(self, machine, model, cache):
        """Its first run unpacks over 200 MB into `cache`, so tests share one."""
        super().__init__(machine, model)
        self.env = {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_BASE_URL": f"{model.url}/v1",
            "COPILOT_MODEL": "mock",
            "COPILOT_PKG_CACHE_HOME": str(cache),
        }

    def trust(self, folder):
        """It reads a project's hooks only in a trusted folder."""
        write(self.machine.home / ".copilot" / "config.json", json.dumps({"trustedFolders": [str(folder)]}))

    def run(self, folder, prompt, *steps, resume=None, options=()):
        """One turn, in which no tool needs approval."""
        self.model.script(*map(_in_copilots_names, steps))
        arguments = ["-p", prompt, "--output-format", "json", "--allow-all-tools", *options]
        if resume:
            arguments.append(f"--resume={resume}")
        result = self._execute([pinned("copilot"), *arguments], folder, self.env)
        last = json.loads(result.stdout.splitlines()[-1])
        return Run(last["sessionId"], self.model.requests, result.stdout, result.stderr)

    def transcript(self, chat_id):
        return self.machine.home / ".copilot" / "session-state" / chat_id / "events.jsonl"
