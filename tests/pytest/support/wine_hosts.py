"""Stand-ins for the hosts on Windows: each reads its installed hooks file and runs the commands under wine.

PowerShell does not start under wine 8, so a line of it is split here.
This shares no code with the installer, so that it can judge it.
"""

import json
import re
import uuid

from support.cursor import load_hooks
from support.machine import write
from support.systems import powershell_words

_WHEN = "2026-03-09T09:30:00Z"


class Chat:
    """A subclass says where its host keeps hooks, what it sends, and what transcript it leaves."""

    def __init__(self, windows, project):
        self.windows, self.project = windows, project
        self.id = str(uuid.uuid4())
        self.cwd = windows.path(project)

    def fire(self, event, **fields):
        answer = self.windows.run(*self.words(event), cwd=self.project, stdin=self.encode(event, fields))
        return json.loads(answer)

    def encode(self, event, fields):
        payload = {"hook_event_name": event, "session_id": self.id, "cwd": self.cwd, **fields}
        return json.dumps(payload, ensure_ascii=False).encode()

    def entry(self, event):
        (group,) = json.loads((self.windows.home / self.HOOKS_FILE).read_bytes())["hooks"][event]
        return group["hooks"][0]

    def words(self, event):
        return powershell_words(self.entry(event)["command"])

    def start(self):
        return self.fire("SessionStart", source="startup").get("hookSpecificOutput", {}).get("additionalContext", "")

    def ask_to_run(self, command):
        return self.fire("PreToolUse", tool_name=self.SHELL, tool_input={"command": command})

    def save(self, path, *rows):
        return write(self.windows.home / path, "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows))

    def changed(self, name):
        return self.windows.path(write(self.project / name, "changed\r\n"))


class Cursor(Chat):
    """It sends BOMs, a drive letter in lower case, and roots such as `/d:/work`."""

    HOOKS_FILE = ".cursor/hooks.json"
    TRANSCRIPTS = "projects"

    def entry(self, event):
        return load_hooks(self.windows.home / self.HOOKS_FILE)[event][-1]

    def encode(self, event, fields):
        root = self.cwd.replace("D:", "/d:").replace("\\", "/")
        own = {"cursor_version": "3.30.0", "conversation_id": self.id, "workspace_roots": [root], "cwd": ""}
        return "\ufeff".encode() + super().encode(event, own | fields)

    def start(self):
        return self.fire("sessionStart").get("additional_context", "")

    def shell(self, command):
        output = json.dumps({"output": "done", "exitCode": 0})
        call = {"tool_name": "Shell", "tool_input": {"command": command}, "tool_use_id": str(uuid.uuid4())}
        self.fire("postToolUse", **call, tool_output=output)

    def work(self, goal, name, answer):
        self.fire("beforeSubmitPrompt", prompt=goal)
        self.fire("afterFileEdit", file_path=self.changed(name).replace("D:", "d:"), edits=[])
        self.fire("afterAgentResponse", text=answer)
        self.fire("stop", status="completed")

    def ask_to_run(self, command):
        return self.fire("preToolUse", tool_name="Shell", tool_input={"command": command})

    def leave_transcript(self, goal, name):
        folder = re.sub("[^A-Za-z0-9]+", "-", self.cwd.replace("D:", "d:"))
        edit = {"type": "tool_use", "name": "Write", "input": {"path": self.changed(name).replace("D:", "d:")}}
        self.save(
            f".cursor/projects/{folder}/agent-transcripts/{self.id}/{self.id}.jsonl",
            {"role": "user", "message": {"content": [{"type": "text", "text": f"<user_query>{goal}</user_query>"}]}},
            {"role": "assistant", "message": {"content": [edit]}},
        )


class ClaudeCode(Chat):
    HOOKS_FILE = ".claude/settings.json"
    TRANSCRIPTS = "projects"
    SHELL = "PowerShell"

    def words(self, event):
        entry = self.entry(event)
        return [entry["command"], *entry["args"]]

    def work(self, goal, name, answer):
        self.fire("UserPromptSubmit", prompt=goal)
        self.fire("PostToolUse", tool_name="Write", tool_input={"file_path": self.changed(name)}, tool_response={})
        self.fire("Stop", last_assistant_message=answer)

    def leave_transcript(self, goal, name):
        row = {"sessionId": self.id, "cwd": self.cwd, "timestamp": _WHEN}
        edit = {"type": "tool_use", "id": "1", "name": "Write", "input": {"file_path": self.changed(name)}}
        self.save(
            f".claude/projects/{re.sub('[^A-Za-z0-9]', '-', self.cwd)}/{self.id}.jsonl",
            row | {"type": "user", "message": {"content": goal}},
            row | {"type": "assistant", "message": {"content": [edit]}},
            row | {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "1"}]}},
        )


class Codex(Chat):
    HOOKS_FILE = ".codex/hooks.json"
    TRANSCRIPTS = "sessions"
    SHELL = "Bash"  # whichever it is

    def words(self, event):
        return powershell_words(self.entry(event)["commandWindows"])

    def work(self, goal, name, answer):
        self.fire("UserPromptSubmit", prompt=goal)
        call = {"tool_name": "apply_patch", "tool_input": {"command": self.patch(name)}}
        self.fire("PostToolUse", **call, tool_response="Success.")
        self.fire("Stop", last_assistant_message=answer)

    def patch(self, name):
        return f"*** Begin Patch\n*** Add File: {self.changed(name)}\n+changed\n*** End Patch"

    def leave_transcript(self, goal, name):
        prompt = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": goal}]}
        call = {"type": "custom_tool_call", "call_id": "1", "name": "apply_patch", "input": self.patch(name)}
        output = {"type": "custom_tool_call_output", "call_id": "1", "output": "Success. Updated the following files:"}
        self.save(
            f".codex/sessions/2026/03/09/rollout-{self.id}.jsonl",
            {"type": "session_meta", "payload": {"id": self.id, "cwd": self.cwd, "timestamp": _WHEN}},
            {"type": "response_item", "payload": prompt},
            {"type": "response_item", "payload": call},
            {"type": "response_item", "payload": output},
        )


class Gemini(Chat):
    HOOKS_FILE = ".gemini/settings.json"
    TRANSCRIPTS = "tmp"

    def work(self, goal, name, answer):
        self.fire("BeforeAgent", prompt=goal)
        call = {"tool_name": "write_file", "tool_input": {"file_path": self.changed(name)}}
        self.fire("AfterTool", **call, tool_response={"llmContent": "Successfully created the file."})
        self.fire("AfterAgent", prompt=goal, prompt_response=answer)

    def ask_to_run(self, command):
        return self.fire("BeforeTool", tool_name="run_shell_command", tool_input={"command": command})

    def leave_transcript(self, goal, name):
        write(self.windows.home / ".gemini" / "tmp" / self.id / ".project_root", self.cwd.lower())
        call = {"id": "2", "name": "write_file", "args": {"file_path": self.changed(name)}, "status": "success"}
        self.save(
            f".gemini/tmp/{self.id}/chats/session-1.jsonl",
            {"sessionId": self.id, "projectHash": "0", "startTime": _WHEN},
            {"id": "0", "type": "user", "content": [{"text": goal}]},
            {"id": "1", "type": "gemini", "content": "", "toolCalls": [call]},
        )


class Copilot(Chat):
    """Its answer is only in its events file."""

    HOOKS_FILE = ".copilot/hooks/memory-bank.json"
    TRANSCRIPTS = "session-state"

    def words(self, event):
        (entry,) = json.loads((self.windows.home / self.HOOKS_FILE).read_bytes())["hooks"][event]
        return powershell_words(entry["powershell"].removesuffix("; exit 0"))

    def encode(self, event, fields):
        payload = {"sessionId": self.id, "cwd": self.cwd, **fields}
        return json.dumps(payload, ensure_ascii=False).encode()

    def start(self):
        return self.fire("sessionStart", source="new").get("additionalContext", "")

    def work(self, goal, name, answer):
        self.fire("userPromptSubmitted", prompt=goal)
        result = {"resultType": "success", "textResultForLlm": "Created the file."}
        self.fire("postToolUse", toolName="create", toolArgs={"path": self.changed(name)}, toolResult=result)
        events = self.save(
            f".copilot/session-state/{self.id}/events.jsonl",
            {"type": "assistant.message", "data": {"content": answer}},
            {"type": "hook.start", "data": {"hookType": "agentStop", "input": {"sessionId": self.id}}},
        )
        self.fire("agentStop", transcriptPath=self.windows.path(events), stopReason="end_turn")

    def ask_to_run(self, command):
        return self.fire("preToolUse", toolName="powershell", toolArgs={"command": command})

    def leave_transcript(self, goal, name):
        call = {"toolCallId": "1", "toolName": "create", "arguments": {"path": self.changed(name)}}
        self.save(
            f".copilot/session-state/{self.id}/events.jsonl",
            {"type": "session.start", "timestamp": _WHEN, "data": {"sessionId": self.id, "context": {"cwd": self.cwd}}},
            {"type": "user.message", "data": {"content": goal}},
            {"type": "tool.execution_start", "data": call},
            {"type": "tool.execution_complete", "data": {"toolCallId": "1", "success": True}},
        )


HOSTS = {"cursor": Cursor, "claude-code": ClaudeCode, "codex": Codex, "gemini": Gemini, "copilot": Copilot}
