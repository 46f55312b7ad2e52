"""An MCP server written out by hand, so that it can page, hang, die and show what it was sent.

With the argument `modern` it speaks only the newer protocol. Its messages are logged in `upstream.jsonl`.
"""

import json
import os
import signal
import sys
import time

IS_MODERN = "modern" in sys.argv
HINTS = {"look": {"readOnlyHint": True}, "add": {"destructiveHint": False}}
TOOLS = [
    {"name": name, "inputSchema": {"type": "object"}, "annotations": HINTS.get(name, {})}
    for name in ("look", "add", "drop", "ask", "roots", "slow", "freeze", "die", "grow")
]
QUESTIONS = {
    "ask": {
        "method": "elicitation/create",
        "params": {"message": "Name?", "requestedSchema": {"type": "object", "properties": {}}},
    },
    "roots": {"method": "roots/list", "params": {}},
}
CAPABILITIES = {"tools": {"listChanged": True}, "prompts": {}, "resources": {}}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive():
    message = json.loads(sys.stdin.readline() or sys.exit())
    with open(os.path.join(os.environ["HOME"], "upstream.jsonl"), "a") as log:
        print(json.dumps(message | {"pid": os.getpid()}), file=log)
    return message


def call(params):
    name, said = params["name"], params
    if name in QUESTIONS and not IS_MODERN:
        send(id="question", **QUESTIONS[name])
        said = receive()["result"]
    elif name in QUESTIONS and "inputResponses" not in params:
        return {"resultType": "input_required", "inputRequests": {"q": QUESTIONS[name]}, "requestState": "s"}
    elif name == "slow":
        if token := params.get("_meta", {}).get("progressToken"):
            send(method="notifications/progress", params={"progressToken": token, "progress": 1, "total": 2})
        return None
    elif name == "freeze":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(300)
    elif name == "die":
        os._exit(3)
    elif name == "grow":
        TOOLS.append({"name": "new", "inputSchema": {"type": "object"}})
        send(method="notifications/tools/list_changed")
    return {"content": [{"type": "text", "text": json.dumps(said)}], "_meta": {"from": "upstream"}}


def answer(method, params):
    start = int(params.get("cursor", 0))
    info = {"protocolVersion": "2025-11-25", "serverInfo": {"name": "u", "version": "1"}}
    opening = {"supportedVersions": ["2026-07-28"]} if IS_MODERN else info
    return {
        "server/discover" if IS_MODERN else "initialize": opening
        | {"capabilities": CAPABILITIES, "instructions": "Hi"},
        "tools/list": {"tools": TOOLS[start : start + 4]} | ({"nextCursor": str(start + 4)} if start < 8 else {}),
        "prompts/get": {"messages": [{"role": "user", "content": {"type": "text", "text": "A prompt"}}]},
        "resources/read": {"contents": [{"uri": "demo://a", "text": "A resource"}]},
    }.get(method)


while True:
    request = receive()
    if "id" in request:
        is_call, given = request["method"] == "tools/call", request.get("params", {})
        if result := call(given) if is_call else answer(request["method"], given):
            stamp = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} if IS_MODERN else {}
            send(id=request["id"], result=stamp | result)
        elif not is_call:
            send(id=request["id"], error={"code": -32601, "message": "No such method"})
