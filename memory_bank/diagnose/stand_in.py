"""Playing a host's part: firing the installed hooks at a scratch project, for `mb doctor`, `demo` and `hook test`."""

import json
import os
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from memory_bank import files, places
from memory_bank.capture import health
from memory_bank.errors import MemoryBankError
from memory_bank.hosts import samples, wiring
from memory_bank.install import bundle, hook_table, installer

_NOT_INHERITED = ("MB_", "CURSOR_", "CLAUDE_", "GIT_")


class Answer(NamedTuple):
    payload: dict[str, Any]
    answer: dict[str, Any]
    seconds: float
    printed: str


class Stage:
    """A scratch project with a bank, and state of its own, so that nothing here counts as really delivered."""

    def __init__(self, folder: Path, agent: str = "") -> None:
        self.agent = agent or next(iter(installer.installed()), places.DEFAULT_AGENT)
        self.commands = hook_table.wired(self.agent, wiring.user_file(self.agent))
        if not self.commands:
            raise MemoryBankError(f"the hooks are not installed; run `mb install --agent {self.agent}`")
        self.project = folder / "shop"
        self.project.mkdir()
        self.state, self.transcript = folder / "state", folder / "transcript.jsonl"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        self.env = inherited | {"MB_STATE_DIR": str(self.state), "MB_CONFIG_DIR": str(folder / "config")}
        self.chat_id = ""
        self.run("git", "init", "--quiet", "--initial-branch=main")
        self.mb("init")

    def run(self, *command: str) -> str:
        result = subprocess.run(
            command, cwd=self.project, env=self.env, capture_output=True, encoding="utf-8", check=False
        )
        if result.returncode and result.stderr:
            raise MemoryBankError(f"`{' '.join(command)[-80:]}` failed: {result.stderr.strip().splitlines()[-1]}")
        return result.stdout

    def mb(self, *arguments: str) -> str:
        folder = places.bundle_dir(self.agent)
        start = f"import sys; sys.path.insert(0, {folder!r}); import memory_bank.__main__"
        return self.run(bundle.interpreter(folder), "-I", "-S", "-c", start, *arguments)

    def write(self, name: str, content: str) -> str:
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")
        return str(path)

    def new_chat(self) -> None:
        self.chat_id = str(uuid.uuid4())

    def fire(self, event: str, **fields: Any) -> str:
        """Returns what the hook told the model."""
        answer = self.send(event, **fields).answer
        return str(
            answer.get("additional_context") or answer.get("hookSpecificOutput", {}).get("additionalContext", "")
        )

    def errors(self) -> list[str]:
        rows = files.read_text(str(self.state / os.path.basename(health.error_log()))).split("\n")
        return [health.HookError(*json.loads(row)).message for row in rows if row]

    def send(self, event: str, **fields: Any) -> Answer:
        """The event and its fields are Cursor's, whichever host is played."""
        payload = {
            "hook_event_name": event,
            "cursor_version": "rehearsal",
            "conversation_id": self.chat_id,
            "generation_id": str(uuid.uuid4()),
            "workspace_roots": [str(self.project)],
            **fields,
        }
        native, payload, row = samples.translate(self.agent, event, payload)
        if native not in self.commands:
            raise MemoryBankError(f"the {event} hook is not installed; run `mb install`")
        if row:
            self.transcript.write_text(f"{row}\n", encoding="utf-8")
            payload["transcript_path"] = str(self.transcript)
        shell = ["powershell", "-NoProfile", "-Command", "$input | & "] if os.name == "nt" else ["/bin/sh", "-c", ""]
        command = [*shell[:-1], shell[-1] + self.commands[native]]
        started = time.perf_counter()
        try:
            result = subprocess.run(
                command,
                input=json.dumps(payload),
                env=self.env,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=60,
                check=False,
            )
            answer = dict(json.loads(result.stdout))
        except subprocess.TimeoutExpired:
            raise MemoryBankError(f"the {event} hook did not answer within a minute") from None
        except (ValueError, TypeError):
            cause = "".join(result.stderr.strip().splitlines()[-1:]) or "no JSON answer"
            raise MemoryBankError(f"the {event} hook exited {result.returncode} ({cause}); run `mb install`") from None
        return Answer(payload, answer, time.perf_counter() - started, result.stderr)

    def shell(self, command: str, *, error: str | None = None) -> str:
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
def stage(agent: str = "") -> Iterator[Stage]:
    with tempfile.TemporaryDirectory(prefix="mb-") as folder:
        yield Stage(Path(folder).resolve(), agent)
