"""Writes a transcript as Claude Code does, a row a minute."""

import json
import re
from datetime import UTC, datetime, timedelta

from support.machine import write

START = datetime(2025, 3, 4, 9, tzinfo=UTC)


class Transcript:
    def __init__(self, project, chat_id="c1", *, replays=(), minute=0):
        self.project, self.id, self.rows, self.minute = project, chat_id, list(replays), minute
        self.folder = project.machine.home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(project.path))

    def row(self, kind, **fields):
        self.minute += 1
        common = {"sessionId": self.id, "timestamp": (START + timedelta(minutes=self.minute)).isoformat()}
        if kind != "queue-operation":
            common |= {"uuid": f"{self.id}-{self.minute}", "cwd": str(self.project.path), "gitBranch": "main"}
        self.rows.append({"type": kind, **common, **fields})
        return self

    def user(self, *texts, **fields):
        return self.row("user", message={"content": [{"type": "text", "text": text} for text in texts]}, **fields)

    def says(self, text, model="claude"):
        return self.row("assistant", message={"model": model, "content": [{"type": "text", "text": text}]})

    def tool(self, name, arguments, output="", *, is_error=False, **fields):
        call = {"type": "tool_use", "id": f"call-{self.id}-{self.minute}", "name": name, "input": arguments}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": output, "is_error": is_error}
        return self.row("assistant", message={"content": [call]}).row("user", message={"content": [result]}, **fields)

    def run(self, command, output="", **fields):
        return self.tool("Bash", {"command": command}, output, **fields)

    def edit(self, name):
        return self.tool("Write", {"file_path": str(self.project.path / name), "content": "FILE-CONTENT"})

    def queue(self, operation, content=None):
        return self.row("queue-operation", operation=operation, **({"content": content} if content else {}))

    def hand_over(self, prompt):
        return self.row("attachment", attachment={"type": "queued_command", "prompt": prompt})

    def fork(self, chat_id, *, renames=True):
        """Some versions give the replayed rows the fork's id, and some keep the parent's."""
        rows = [row | {"sessionId": chat_id} for row in self.rows] if renames else self.rows
        return Transcript(self.project, chat_id, replays=rows, minute=self.minute + 100)

    def save(self, name=None):
        return write(self.folder / f"{name or self.id}.jsonl", "".join(json.dumps(row) + "\n" for row in self.rows))
