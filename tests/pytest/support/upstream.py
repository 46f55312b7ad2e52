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
    line = sys.stdin.readline()
    if not line:
        sys.exit()
    message = json.loads(line)
    with open(os.path.join(os.environ["HOME"], "upstream.jsonl"), "a") as log:
        print(json.dumps(message | {"pid": os.getpid(), "parent": os.getppid()}), file=log)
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


def tools_page(cursor):
    start = int(cursor)
    page = {"tools": TOOLS[start : start + 4]}
    if start < 8:
        page["nextCursor"] = str(start + 4)
    return page


def answer(method, params):
    """The result of anything but a tool call, or None for an unknown method."""
    opening = {"capabilities": CAPABILITIES, "instructions": "Hi"}
    match method:
        case "server/discover" if IS_MODERN:
            return {"supportedVersions": ["2026-07-28"]} | opening
        case "initialize" if not IS_MODERN:
            return {"protocolVersion": "2025-11-25", "serverInfo": {"name": "u", "version": "1"}} | opening
        case "tools/list":
            return tools_page(params.get("cursor", 0))
        case "prompts/get":
            return {"messages": [{"role": "user", "content": {"type": "text", "text": "A prompt"}}]}
        case "resources/read":
            return {"contents": [{"uri": "demo://a", "text": "A resource"}]}
    return None


def send_result(request, result):
    if IS_MODERN:
        result = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} | result
    send(id=request["id"], result=result)


def serve(request):
    params = request.get("params", {})
    if request["method"] == "tools/call":
        if result := call(params):  # `slow` never answers
            send_result(request, result)
    elif result := answer(request["method"], params):
        send_result(request, result)
    else:
        send(id=request["id"], error={"code": -32601, "message": "No such method"})


while True:
    received = receive()
    if "id" in received:
        serve(received)
