"""A stand-in for Cursor: it loads the installed hooks.json and runs its commands by Cursor's rules.

It shares no code with the installer, so that it can judge it.
"""

import json
import os
import re
import subprocess
import uuid
from pathlib import Path

from support.machine import write
from support.systems import hook_words

EVENTS = {
    *("sessionStart", "sessionEnd", "beforeSubmitPrompt", "preToolUse", "postToolUse", "postToolUseFailure"),
    *("beforeShellExecution", "afterShellExecution", "beforeMCPExecution", "afterMCPExecution", "beforeReadFile"),
    *("afterFileEdit", "subagentStart", "subagentStop", "preCompact", "stop", "afterAgentResponse"),
    *("afterAgentThought", "beforeTabFileRead", "afterTabFileEdit", "workspaceOpen"),
}


def load_hooks(path):
    """The hooks by event. Raises where Cursor would discard the file."""
    text = re.sub(r"//[^\n]*|/\*.*?\*/", "", path.read_bytes().decode(), flags=re.DOTALL)
    document = json.loads(text)
    assert document["version"] == 1
    for event, entries in document["hooks"].items():
        assert event in EVENTS and isinstance(entries, list)
        for entry in entries:
            assert isinstance(entry["command"], str) and entry.get("timeout", 60) > 0
            assert entry.get("loop_limit", 5) is None or entry.get("loop_limit", 5) > 0
    return document["hooks"]


def discovered_skills(home):
    """Skill names, with a repeat for each that Cursor would list twice."""
    by_relative_path = {}
    for host in (".cursor", ".agents", ".claude", ".codex"):
        root = home / host / "skills"
        for parent, folders, names in os.walk(root, followlinks=True):
            skipped = ("node_modules", "__pycache__", "dist", "build")
            folders[:] = [name for name in folders if not name.startswith(".") and name not in skipped]
            if "SKILL.md" in names:
                by_relative_path.setdefault(Path(parent).relative_to(root), Path(parent).name)
    return sorted(by_relative_path.values())


class Chat:
    """Each method fires what Cursor fires for one step, and returns the context that reached the model."""

    def __init__(self, machine, roots, chat_id=None, *, env=None, **fields):
        self.machine, self.roots = machine, roots
        self.id = str(uuid.uuid4()) if chat_id is None else chat_id
        self.env, self.fields = env or {}, fields
        self.turn = ""

    def payload(self, event, **fields):
        return {
            "hook_event_name": event,
            "cursor_version": "3.30.0",
            "conversation_id": self.id,
            "session_id": self.id,
            "generation_id": self.turn,
            "workspace_roots": [str(root) for root in self.roots],
            "transcript_path": None,
            **self.fields,
            **fields,
        }

    def commands(self, event):
        return [entry["command"] for entry in load_hooks(self.machine.hooks_file).get(event, [])]

    def spawn(self, command, **options):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        env = self.machine.env | self.env
        return subprocess.Popen(hook_words(command), cwd=self.machine.hooks_file.parent, env=env, **streams, **options)

    def send(self, event, data):
        """Raw bytes to each hook of the event; the answers, merged."""
        merged = {}
        folder = self.machine.hooks_file.parent
        for command in self.commands(event):
            result = self.machine.run_bytes(hook_words(command), cwd=folder, env=self.env, stdin=data, timeout=120)
            assert result.returncode == 0 and not result.stderr, result.stderr
            answer = json.loads(result.stdout)
            assert None not in answer.values() and answer.get("permission") != "allow"
            if "additional_context" in merged and "additional_context" in answer:
                answer["additional_context"] = f"{merged['additional_context']}\n---\n{answer['additional_context']}"
            merged |= answer
        assert len(merged.get("additional_context", "").encode("utf-16-le")) <= 20_000
        return merged

    def fire(self, event, **fields):
        return self.send(event, json.dumps(self.payload(event, **fields)).encode())

    def told(self, event, **fields):
        return self.fire(event, **fields).get("additional_context", "")

    def start(self):
        return self.told("sessionStart", is_background_agent=False)

    def prompt(self, text):
        self.turn = str(uuid.uuid4())
        return self.told("beforeSubmitPrompt", prompt=text, attachments=[])

    def tool(self, name, arguments, *, output="{}", error=None):
        call = {"tool_name": name, "tool_input": arguments, "tool_use_id": f"call-{uuid.uuid4()}\nfc_0", "cwd": ""}
        told = self.told("preToolUse", **call)
        if error is None:
            return told + self.told("postToolUse", **call, tool_output=output)
        return told + self.told(
            "postToolUseFailure", **call, error_message=error, failure_type="error", is_interrupt=False
        )

    def shell(self, command, *, output="done", error=None):
        return self.tool(
            "Shell", {"command": command, "cwd": ""}, output=json.dumps({"output": output, "exitCode": 0}), error=error
        )

    def read(self, name):
        return self.tool("Read", {"file_path": str(self.roots[0] / name)})

    def edit(self, name, content="changed\n"):
        path = write(self.roots[0] / name, content)
        self.fire("afterFileEdit", file_path=str(path), edits=[{"old_string": "", "new_string": content}])
        return self.tool("Write", {"file_path": str(path), "content": content})

    def answer(self, text):
        self.fire("afterAgentResponse", text=text)
        self.stop()

    def stop(self):
        self.fire("stop", status="completed", loop_count=0)
        self.machine.wait_for_refresh()

    def end(self):
        self.fire("sessionEnd", reason="user_close")

    def work(self, goal, file="app.py", answer="Done."):
        """One whole turn that changes a file."""
        self.prompt(goal)
        self.edit(file)
        self.answer(answer)
        return self
