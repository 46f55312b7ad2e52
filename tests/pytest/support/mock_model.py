"""A scripted model on loopback, speaking the Anthropic Messages, OpenAI Responses, Gemini and Chat Completions APIs.

    with MockModel(Write("a.txt", "hi\\n"), Shell("ls"), Say("Done.")) as model:
        ...  # point a client at model.url
    assert "a fact" in model.requests[0].text

Each request that offers tools spends one step. When the steps run out, the model says "Done.". For chats that run side
by side, pass `respond`, a function from a Request to a step, instead of a list.
"""

import itertools
import json
import os
import socketserver
import tempfile
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from support.systems import skip_on_windows


class Say(NamedTuple):
    text: str


class Call(NamedTuple):
    """A tool by the client's own name for it. For Codex, text as `arguments` makes it a custom tool call."""

    name: str
    arguments: dict | str
    namespace: str = ""


class Shell(NamedTuple):
    """This and the next three become the right `Call` for whichever client asks."""

    command: str


class Write(NamedTuple):
    """Creates a file. All but Codex want an absolute path."""

    path: str
    content: str


class Read(NamedTuple):
    path: str


class Mcp(NamedTuple):
    server: str
    tool: str
    arguments: dict


class FindTools(NamedTuple):
    """Codex offers MCP tools only once the model has searched for them."""

    query: str


class Request(NamedTuple):
    api: str  # "messages", "responses", "gemini" or "chat"
    body: dict

    @property
    def text(self):
        """Every string in the request, unescaped: all that the model could read."""
        return "\n".join(_strings(self.body))


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)


def _native(step, api):
    """Claude Code speaks "messages", Codex "responses", Gemini CLI "gemini" and OpenCode "chat"."""
    match step:
        case Shell(command):
            calls = {
                "messages": Call("Bash", {"command": command}),
                "responses": Call("exec_command", {"cmd": command}),
                "gemini": Call("run_shell_command", {"command": command}),
                "chat": Call("bash", {"command": command, "description": "Run a command"}),
            }
        case Write(path, content):
            added = "".join(f"+{line}\n" for line in content.splitlines())
            calls = {
                "messages": Call("Write", {"file_path": str(path), "content": content}),
                "responses": Call("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n"),
                "gemini": Call("write_file", {"file_path": str(path), "content": content}),
                "chat": Call("write", {"filePath": str(path), "content": content}),
            }
        case Read(path):
            calls = {
                "messages": Call("Read", {"file_path": str(path)}),
                "responses": Call("exec_command", {"cmd": f"cat '{path}'"}),
                "gemini": Call("read_file", {"file_path": str(path)}),
                "chat": Call("read", {"filePath": str(path)}),
            }
        case Mcp(server, tool, arguments):
            calls = {
                "messages": Call(f"mcp__{server}__{tool}", arguments),
                "responses": Call(tool, arguments, f"mcp__{server.replace('-', '_')}"),
                "gemini": Call(f"mcp_{server}_{tool}", arguments),
                "chat": Call(f"{server}_{tool}", arguments),
            }
        case _:
            return step
    return calls[api]


def _messages(step, number):
    usage = {"input_tokens": 1, "output_tokens": 1}
    if isinstance(step, Say):
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": step.text}
        reason = "end_turn"
    else:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": step.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
        reason = "tool_use"
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def _responses(step, number):
    call = {"call_id": f"call_{number}"}
    if isinstance(step, Say):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step.text}]}
    elif isinstance(step, FindTools):
        item = call | {"type": "tool_search_call", "execution": "client", "arguments": {"query": step.query}}
    elif isinstance(step.arguments, str):
        item = call | {"type": "custom_tool_call", "name": step.name, "input": step.arguments}
    else:
        item = call | {"type": "function_call", "name": step.name, "arguments": json.dumps(step.arguments)}
        if step.namespace:
            item["namespace"] = step.namespace
    response = {"id": f"resp_{number}"}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]


def _gemini(step, _):
    if isinstance(step, Say):
        part = {"text": step.text}
    else:
        part = {"functionCall": {"name": step.name, "args": step.arguments}}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


def _chat(step, number):
    if isinstance(step, Say):
        delta, reason = {"content": step.text}, "stop"
    else:
        function = {"name": step.name, "arguments": json.dumps(step.arguments)}
        call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        delta, reason = {"tool_calls": [call]}, "tool_calls"
    chunk = {"id": f"chat_{number}", "object": "chat.completion.chunk", "created": 0, "model": "mock"}
    return [
        chunk | {"choices": [{"index": 0, "delta": {"role": "assistant"} | delta, "finish_reason": None}]},
        chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
    ]


_APIS = {
    "/messages": ("messages", _messages),
    "/responses": ("responses", _responses),
    ":streamGenerateContent": ("gemini", _gemini),
    ":generateContent": ("gemini", _gemini),
    "/chat/completions": ("chat", _chat),
}


def _event_stream(events, api):
    stream = ""
    for event in events:
        if "type" in event:
            stream += f"event: {event['type']}\n"
        stream += f"data: {json.dumps(event)}\n\n"
    if api == "chat":
        stream += "data: [DONE]\n\n"
    return stream


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        ending = next((ending for ending in _APIS if path.endswith(ending)), None)
        if ending is None:
            return self.send_error(404)
        api, render = _APIS[ending]
        step, number = self.server.model.next_step(Request(api, json.loads(body)))
        events = render(_native(step, api), number)
        if ending == ":generateContent":
            return self._send("application/json", json.dumps(events[0]))
        return self._send("text/event-stream", _event_stream(events, api))

    def _send(self, content_type, content):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(content.encode())))
        self.end_headers()
        self.wfile.write(content.encode())

    def log_message(self, *_):
        pass


class MockModel:
    def __init__(self, *steps, respond=None):
        self.steps = deque(steps)
        self.requests = []  # those that offered tools: the chat's own
        self.side_requests = []  # titles, summaries and the like
        self._respond = respond
        self._numbers = itertools.count(1)

    def script(self, *steps):
        """Starts afresh with these steps."""
        self.steps, self.requests, self.side_requests = deque(steps), [], []

    def next_step(self, request):
        if not request.body.get("tools"):
            self.side_requests.append(request)
            return Say("Untitled"), next(self._numbers)
        self.requests.append(request)
        if self._respond:
            step = self._respond(request)
        elif self.steps:
            step = self.steps.popleft()
        else:
            step = Say("Done.")
        return step, next(self._numbers)

    def __enter__(self):
        skip_on_windows("Unix sockets")
        # A socket file reaches into a network namespace, which a port does not. Its path must be short.
        self._folder = tempfile.TemporaryDirectory(prefix="model-", dir="/tmp")
        self.socket_path = os.path.join(self._folder.name, "socket")
        self._servers = [
            ThreadingHTTPServer(("127.0.0.1", 0), _Handler),
            socketserver.ThreadingUnixStreamServer(self.socket_path, _Handler),
        ]
        self.port = self._servers[0].server_port
        self.url = f"http://127.0.0.1:{self.port}"
        for server in self._servers:
            server.model, server.daemon_threads = self, True
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        for server in self._servers:
            server.shutdown()
            server.server_close()
        self._folder.cleanup()
