"""Codex's rollout files, row by row. A builder gives a list of rows, each a type and a payload."""

import itertools
import json

from support.machine import write

_call_numbers = itertools.count(1)


def patch(path):
    return f"*** Begin Patch\n*** Add File: {path}\n+FILE-CONTENT\n*** End Patch"


def message(role, text, **fields):
    return [("response_item", {"type": "message", "role": role, "content": [{"text": text}], **fields})]


def event(kind, **fields):
    return [("event_msg", {"type": kind, **fields})]


def call(name, arguments, output, *, meanwhile=()):
    """Text as `arguments` makes it a custom tool call."""
    item = {"call_id": f"call_{next(_call_numbers)}", "name": name}
    if isinstance(arguments, str):
        item |= {"type": "custom_tool_call", "input": arguments}
    else:
        item |= {"type": "function_call", "arguments": json.dumps(arguments)}
    result = {"type": f"{item['type']}_output", "call_id": item["call_id"], "output": output}
    return [("response_item", item), *meanwhile, ("response_item", result)]


def exited(code, output=""):
    return f"Chunk ID: 1a\nWall time: 0.1 seconds\nProcess exited with code {code}\nOutput:\n{output}"


def running(session, output=""):
    return f"Chunk ID: 1a\nWall time: 10 seconds\nProcess running with session ID {session}\nOutput:\n{output}"


def shell(command, output, **arguments):
    return call("exec_command", {"cmd": command, **arguments}, output)


def poll(session, output, chars=""):
    return call("write_stdin", {"session_id": session, "chars": chars}, output)


def rollout(machine, cwd, chat_id, *steps, hour=10, **meta):
    rows = [("session_meta", {"id": chat_id, "cwd": str(cwd), **meta}), *itertools.chain(*steps)]
    lines = [
        json.dumps({"timestamp": f"2025-12-02T{hour:02}:00:{second:02}Z", "type": kind, "payload": payload}) + "\n"
        for second, (kind, payload) in enumerate(rows)
    ]
    return write(machine.home / f".codex/sessions/2025/12/02/rollout-{chat_id}.jsonl", "".join(lines))
