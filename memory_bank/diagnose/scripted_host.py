"""Playing a host's part: firing the installed hooks in a scratch project, for `mb doctor`, `demo` and `hook test`."""

import json
import os
import re
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from memory_bank import files, git, hosts, places
from memory_bank.chats import health
from memory_bank.errors import MemoryBankError
from memory_bank.hosts import hook_files, samples
from memory_bank.install import bundle, installer
from memory_bank.text import host_formats
from memory_bank.user_handlers import launch

_HOOK_SECONDS = 60


_ANCHOR = "billing/totals.py::total"
_TESTS = "pytest -q"
_START_DATABASE = "docker compose up -d postgres"
_REFUSED = "psycopg.OperationalError: connection to localhost, port 5432 failed: Connection refused"
_REFUNDS_FAIL = "FAILED tests/test_refunds.py::test_partial_refund\n1 failed, 13 passed"
_REQUEST = "Invoice totals are off by a cent. Fix the rounding."
_WISH = "Always open pull requests as drafts."
_ANSWER = f"""Totals round half to even. Refunds use floats, so one test fails.
For later chats: Tests need Postgres, so run `{_START_DATABASE}` first.
For later chats: Open PRs with `--draft` ("{_WISH}")
Left to do: move refunds off floats"""

Step = tuple[str, str]  # a caption, and what happened under it


class HookResult(NamedTuple):
    """What one hook was sent, what it answered and printed, and how long it took."""

    payload: dict[str, Any]
    answer: dict[str, Any]
    seconds: float
    printed: str


class HookTrial(NamedTuple):
    """The outcome of `mb hook test`."""

    agent: str  # the host that was played
    result: HookResult
    errors: list[str]  # those that the hook logged


class ScriptedHost:
    """Plays a host in a scratch project. It has its own state folder, so no event counts as really delivered."""

    def __init__(self, folder: Path, agent: str = "") -> None:
        self.agent = agent or next(iter(installer.installed_agents()), places.DEFAULT_AGENT)
        self.commands = hook_files.commands(hosts.user_hooks_file(self.agent))
        if not self.commands:
            raise MemoryBankError(f"the hooks are not installed; run `mb install --agent {self.agent}`")
        self.project = folder / "shop"
        self.project.mkdir()
        self.state = folder / "state"
        self.transcript = folder / "transcript.jsonl"
        self.env = _inherited_environment() | {"MB_STATE_DIR": str(self.state), "MB_CONFIG_DIR": str(folder / "config")}
        self.chat_id = ""
        git.run(str(self.project), "init", "--quiet", "--initial-branch=main", env=self.env)
        self.mb("init")

    def mb(self, *arguments: str) -> None:
        """Run the installed `mb` in the scratch project."""
        command = [*bundle.launcher(self.agent), *arguments]
        result = subprocess.run(
            command, cwd=self.project, env=self.env, capture_output=True, encoding="utf-8", check=False
        )
        if result.returncode and result.stderr:
            raise MemoryBankError(f"`mb {' '.join(arguments)}` failed: {_last_line(result.stderr)}")

    def write(self, name: str, content: str) -> str:
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")
        return str(path)

    def new_chat(self) -> None:
        self.chat_id = str(uuid.uuid4())

    def fire(self, event: str, **fields: Any) -> str:
        """Send an event, and return what the hook told the model."""
        return samples.context_in(self.agent, self.send(event, **fields).answer)

    def errors(self) -> list[str]:
        """Return the errors that the hooks have logged."""
        log = self.state / os.path.basename(health.error_log())
        return [error.message for error in health.errors_in(str(log))]

    def send(self, event: str, **fields: Any) -> HookResult:
        """Run the hook for an event. The fields are those of `hosts/samples.py`, whichever host is played."""
        sample = samples.for_host(self.agent, samples.make_event(event, self.chat_id, str(self.project), fields))
        if sample.event not in self.commands:
            raise MemoryBankError(f"the {sample.event} hook is not installed; run `mb install`")
        if sample.transcript_row:
            self.transcript.write_text(f"{sample.transcript_row}\n", encoding="utf-8")
            sample.payload["transcript_path"] = str(self.transcript)
        started = time.perf_counter()
        try:
            result = self._run_hook(self.commands[sample.event], sample.payload)
        except subprocess.TimeoutExpired:
            raise MemoryBankError(f"the {sample.event} hook did not answer within a minute") from None
        try:
            answer = dict(json.loads(result.stdout))
        except (ValueError, TypeError):
            cause = _last_line(result.stderr) or "no JSON answer"
            raise MemoryBankError(
                f"the {sample.event} hook exited {result.returncode} ({cause}); run `mb install`"
            ) from None
        return HookResult(sample.payload, answer, time.perf_counter() - started, result.stderr)

    def _run_hook(self, command: str, payload: dict[str, Any]) -> subprocess.CompletedProcess[str]:
        words = ["/bin/sh", "-c", command]
        if os.name == "nt":  # PowerShell would add a second to each call
            words = host_formats.powershell_words(command)
        if not words:
            raise MemoryBankError("the hooks are not as `mb install` writes them; run `mb install`")
        return subprocess.run(
            words,
            input=json.dumps(payload),
            env=self.env,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_HOOK_SECONDS,
            check=False,
        )

    def shell(self, command: str, *, error: str | None = None) -> str:
        """Report a shell command without running it, and return what the hooks told the model."""
        call = {"tool_name": "Shell", "tool_input": {"command": command}, "tool_use_id": str(uuid.uuid4())}
        told = self.fire("preToolUse", **call)
        if error is None:
            return told + self.fire("postToolUse", **call, tool_output='{"output": "done", "exitCode": 0}')
        return told + self.fire("postToolUseFailure", **call, error_message=error, failure_type="error")

    def read(self, name: str) -> str:
        return self.fire("postToolUse", tool_name="Read", tool_input={"file_path": str(self.project / name)})

    def edit(self, name: str, content: str) -> None:
        self.fire("afterFileEdit", file_path=self.write(name, content), edits=[])

    def answer(self, content: str) -> None:
        self.fire("afterAgentResponse", text=content)
        self.fire("stop", status="completed")


@contextmanager
def in_scratch_project(agent: str = "") -> Iterator[ScriptedHost]:
    """Yield a scripted host in a temporary project. By default it plays the first host that is installed."""
    with tempfile.TemporaryDirectory(prefix="mb-") as folder:
        yield ScriptedHost(Path(folder).resolve(), agent)


def try_hook(event: str, *, agent: str = "", text: str = "", file: str = "") -> HookTrial:
    """Send one sample event through the installed hook and the user's handlers. `file` is copied, never touched."""
    with in_scratch_project(agent) as host:
        host.env |= {"MB_CONFIG_DIR": os.path.abspath(places.config_dir()), launch.SHOW_PRINTS: "1"}
        path = host.project / (os.path.basename(file) or "example.py")
        content = files.read_bytes(file) if file else b"total = 1+2\n"
        path.write_bytes(content or b"")
        host.new_chat()
        result = host.send(event, **samples.event_fields(event, text=text, path=str(path)))
        return HookTrial(host.agent, result, host.errors())


def _inherited_environment() -> dict[str, str]:
    """Return our environment without the variables that would lead a hook to the real project or chat."""
    prefixes = ("MB_", "GIT_", *(hosts.get(agent).variable_prefix for agent in places.HOOKED_AGENTS))
    return {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}


def _last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2]


def play_demo() -> Iterator[Step]:
    """Play both chats in a temporary project."""
    with in_scratch_project() as host:
        yield "The hooks below are the installed ones. The model and its commands' results are scripted.", ""
        host.mb("task", "add", "Round credit notes the same way")
        host.write("billing/totals.py", "def total(lines):\n    return round(sum(lines), 2)\n")
        host.mb("note", "Totals are floats", "--body", "Compare them with a tolerance.", "--file", _ANCHOR)
        yield from _first_chat(host)
        yield from _second_chat(host)


def _first_chat(host: ScriptedHost) -> Iterator[Step]:
    host.new_chat()
    brief = host.fire("sessionStart")
    host.fire("beforeSubmitPrompt", prompt=f"{_REQUEST} {_WISH}")
    yield "Chat 1 is asked:", f"{_REQUEST} {_WISH}"
    host.edit("billing/totals.py", "def total(lines):\n    return sum(lines).quantize(CENT)\n")
    yield "It edits the code, and runs the tests:", _run_tests(host, brief, _REFUNDS_FAIL)
    host.answer(_ANSWER)
    yield "It answers. Nobody saves anything, and the chat never ends:", _ANSWER


def _second_chat(host: ScriptedHost) -> Iterator[Step]:
    host.new_chat()
    brief = host.fire("sessionStart")
    yield "Chat 2 opens, and is told:", brief
    yield "It reads a file whose note the fix has outdated, and is told:", host.read("billing/totals.py")
    host.edit("billing/refunds.py", "def refund(amount):\n    return amount.quantize(CENT)\n")
    yield "It fixes refunds, and runs the tests as its brief says:", _run_tests(host, brief, None)


def _run_tests(host: ScriptedHost, brief: str, failure: str | None) -> str:
    """Play the model, which is the same in both chats: it starts Postgres first only if its brief says to."""
    advice = re.findall(r"run `([^`]+)` first", brief)
    steps: list[tuple[str, str | None]] = [(command, None) for command in advice]
    if _START_DATABASE not in advice:
        steps += [(_TESTS, _REFUSED), (_START_DATABASE, None)]
    shown = []
    for command, error in [*steps, (_TESTS, failure)]:
        host.shell(command, error=error)
        shown += [f"$ {command}", *(f"  {line}" for line in (error or "ok").split("\n"))]
    return "\n".join(shown)
