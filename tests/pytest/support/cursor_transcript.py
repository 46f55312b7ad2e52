"""Cursor's transcripts, row by row."""

import json
import re

from support.machine import write


def asked(prompt, when="Tuesday, Dec 2, 2025, 10:00 AM (UTC)"):
    stamped = f"<timestamp>{when}</timestamp>\n<user_query>\n{prompt}\n</user_query>"
    return {"role": "user", "message": {"content": [{"type": "text", "text": stamped}]}}


def answered(text):
    return {"role": "assistant", "message": {"content": [{"type": "text", "text": text}]}}


def used(tool, given):
    return {"role": "assistant", "message": {"content": [{"type": "tool_use", "name": tool, "input": given}]}}


def transcript(data_folder, workspace, chat_id, *rows, parent=""):
    slug = re.sub("[^A-Za-z0-9]+", "-", str(workspace)).strip("-")
    folder = data_folder / "projects" / slug / "agent-transcripts" / (f"{parent}/subagents" if parent else chat_id)
    return write(folder / f"{chat_id}.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
