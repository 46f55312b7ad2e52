"""Playing Cursor's part: firing the installed hook commands at a scratch project, for `mb doctor` and `mb demo`."""

import json
import os
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from memory_bank import files, places
from memory_bank.errors import MemoryBankError
from memory_bank.install import bundle, cursor, cursor_hooks, ledger
from memory_bank.install.json_edit import Document


def installed_commands() -> tuple[str, dict[str, str]]:
    """A host that we are installed for, and its command for each event. Any host's hooks take Cursor's payloads."""
    agents = ledger.load().agents or [cursor.AGENT]
    if cursor.AGENT not in agents:
        return agents[0], {event: bundle.hook_command(agents[0], event) for event in cursor.wanted_hooks(guard=False)}
    lists = cursor_hooks.event_lists(Document(files.read_exact(cursor.hooks_file()), cursor.hooks_file()))
    commands = {
        event: entry["command"] for event, rows in lists.items() for entry in rows if cursor_hooks.is_ours(entry)
    }
    if not commands:
        raise MemoryBankError("the hooks are not installed; run `mb install`")
    return cursor.AGENT, commands


class Stage:
    """A scratch project with a bank, and state of its own, so that nothing here counts as really delivered."""

    def __init__(self, folder: Path) -> None:
        self.agent, self.commands = installed_commands()
        self.project = folder / "shop"
        self.project.mkdir()
        self.state = folder / "state"
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("MB_", "CURSOR_", "GIT_"))
        }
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
        if event not in self.commands:
            raise MemoryBankError(f"the {event} hook is not installed; run `mb install`")
        payload = {
            "hook_event_name": event,
            "cursor_version": "rehearsal",
            "conversation_id": self.chat_id,
            "generation_id": str(uuid.uuid4()),
            "workspace_roots": [str(self.project)],
            **fields,
        }
        shell = ["powershell", "-NoProfile", "-Command", "$input | & "] if os.name == "nt" else ["/bin/sh", "-c", ""]
        command = [*shell[:-1], shell[-1] + self.commands[event]]
        try:
            result = subprocess.run(
                command,
                input=json.dumps(payload),
                env=self.env,
                capture_output=True,
                text=True,
                timeout=60,
                check=False,
            )
            answer = dict(json.loads(result.stdout))
        except subprocess.TimeoutExpired:
            raise MemoryBankError(f"the {event} hook did not answer within a minute") from None
        except (ValueError, TypeError):
            cause = "".join(result.stderr.strip().splitlines()[-1:]) or "no JSON answer"
            raise MemoryBankError(f"the {event} hook exited {result.returncode} ({cause}); run `mb install`") from None
        return str(answer.get("additional_context", ""))

    def shell(self, command: str, *, error: str | None = None) -> str:
        call = {"tool_name": "Shell", "tool_input": {"command": command}, "tool_use_id": str(uuid.uuid4())}
        told = self.fire("preToolUse", **call)
        if error is None:
            return told + self.fire("postToolUse", **call, tool_output='{"output": "", "exitCode": 0}')
        return told + self.fire("postToolUseFailure", **call, error_message=error, failure_type="error")

    def edit(self, name: str, content: str) -> None:
        self.fire("afterFileEdit", file_path=self.write(name, content), edits=[])

    def answer(self, content: str) -> None:
        self.fire("afterAgentResponse", text=content)
        self.fire("stop", status="completed")


@contextmanager
def stage() -> Iterator[Stage]:
    with tempfile.TemporaryDirectory(prefix="mb-") as folder:
        yield Stage(Path(folder).resolve())
