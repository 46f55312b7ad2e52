"""An ACP agent in Cursor's dialect that follows a script. It is run as a program, with the standard library alone.

`script.json`, in the folder that SCRIPTED_AGENT names, gives each stage a list of turns, and each turn a list of steps.
With no script, stage N writes `N.txt`. A turn ends with `Open boxes: none` unless its steps say otherwise.
All that the agent is sent is appended to `heard.jsonl` there.
"""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

FOLDER = Path(os.environ["SCRIPTED_AGENT"])
SCRIPT = json.loads((FOLDER / "script.json").read_text())
OPTIONS = [
    {"optionId": name, "name": name, "kind": name.replace("-", "_")}
    for name in ("allow-always", "allow-once", "reject-once")
]


def select(name, values):
    options = [{"value": value, "name": value.partition("[")[0].title()} for value in values]
    return {"id": name, "category": name, "name": name, "type": "select", "currentValue": values[0], "options": options}


CONFIG = [select("mode", ["ask", "agent", "plan"]), select("model", ["default[]", "swift-2[effort=high]"])]


def note(**fields):
    with (FOLDER / "heard.jsonl").open("a") as log:
        log.write(json.dumps(fields) + "\n")


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}})


class Turn:
    def __init__(self, stage):
        self.stage, self.stop_reason = stage, "end_turn"
        self.owes_line = True

    def request(self, method, params):
        send(id="question", method=method, params=params)
        while (reply := json.loads(sys.stdin.readline())).get("id") != "question":
            pass
        note(asked=method, reply=reply.get("result") or reply["error"], stage=self.stage)
        return reply.get("result")

    def tool(self, described, act=dict):
        """The request holds only the call's id, as the protocol allows."""
        call = {"toolCallId": os.urandom(4).hex()}
        update("tool_call", **call, **described, status="pending")
        reply = self.request("session/request_permission", {"sessionId": "s", "toolCall": call, "options": OPTIONS})
        result = act() if reply["outcome"].get("optionId") == "allow-once" else {"status": "failed"}
        for _ in range(2):
            update("tool_call_update", **call, **{"status": "completed"} | result)

    def write(self, path, content):
        described = {"kind": "edit", "title": "Edit", "locations": [{"path": os.path.abspath(path)}]}
        self.tool(described, lambda: self.put(path, content))

    def put(self, path, content):
        """A write for which no permission is asked."""
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(content)
        return {}

    def shell(self, command):
        def act():
            result = subprocess.run(command, shell=True, capture_output=True, text=True)
            return {"rawOutput": {"exitCode": result.returncode, "stdout": result.stdout}}

        self.tool({"kind": "execute", "title": f"`{command}`"}, act)

    def quietly(self, command):
        subprocess.run(command, shell=True, check=True, stdout=sys.stderr)

    def omit_line(self):
        self.owes_line = False

    def say(self, text):
        self.owes_line &= "Open boxes" not in text
        for piece in (text[:3], text[3:]):
            update("agent_message_chunk", content={"type": "text", "text": piece})

    def notify(self, method, params):
        send(method=method, params=params)

    def garbage(self):
        sys.stdout.buffer.write(b'Loading...\n\xff\xfe\n[1]\n7\n{"jsonrpc":\n{"id":99,"result":1}\n' + b"x" * 200_000)
        print('\n{"method":"session/update","params":{"update":{"sessionUpdate":"tool_call","kind":7}}}', flush=True)

    def crash(self):
        note(child=subprocess.Popen(["sleep", "600"]).pid)  # it holds the pipes open
        print("panic: out of cheese", file=sys.stderr, flush=True)
        os._exit(3)

    def hang(self):
        note(child=subprocess.Popen(["sh", "-c", "trap '' TERM; sleep 600"]).pid, hanging=self.stage)
        time.sleep(600)

    def meet(self, count):
        """Waits until that many agents are at this step."""
        (FOLDER / f"met-{os.getpid()}").touch()
        while len(list(FOLDER.glob("met-*"))) < count:
            time.sleep(0.02)

    def stop(self, reason):
        self.stop_reason = reason


def prompt(params):
    stage = re.findall(r"Stage (\w+):", params["prompt"][0]["text"].rpartition("Your stage:")[2])[0]
    earlier = [json.loads(line) for line in (FOLDER / "heard.jsonl").read_text().splitlines()]
    taken = sum(row.get("turn") == stage for row in earlier)
    note(turn=stage, prompt=params["prompt"][0]["text"], files=sorted(os.listdir()))
    turns = SCRIPT.get(stage) or [[["write", f"{stage}.txt", f"{stage}\n"], ["say", f"Wrote {stage}.txt."]]]
    turn = Turn(stage)
    for name, *arguments in turns[min(taken, len(turns) - 1)]:
        getattr(turn, name)(*arguments)
    if turn.owes_line and "Make your last line" in params["prompt"][0]["text"]:
        turn.say("\nOpen boxes: none")
    return {"stopReason": turn.stop_reason}


def load(params):
    update("tool_call", toolCallId="old", kind="execute", title="`replayed command`", status="completed")
    return {"configOptions": CONFIG}


HANDLERS = {
    "initialize": lambda _: {
        "protocolVersion": 1,
        "agentCapabilities": {"loadSession": True},
        "authMethods": [{"id": "cursor_login", "name": "Cursor Login"}],
    },
    "authenticate": lambda _: {},
    "session/new": lambda _: {"sessionId": f"session-{os.getpid()}", "configOptions": CONFIG},
    "session/load": load,
    "session/set_config_option": lambda _: {"configOptions": CONFIG},
    "session/prompt": prompt,
}


def main():
    note(pid=os.getpid(), argv=sys.argv[1:], env={name: value for name, value in os.environ.items() if "MB_" in name})
    while line := sys.stdin.readline():
        message = json.loads(line)
        if method := message.get("method"):
            note(method=method, params=message["params"])
        if method in SCRIPT.get("refuses", ()):
            send(id=message["id"], error={"code": -32602, "message": "Refused"})
        elif method in HANDLERS:
            send(id=message["id"], result=HANDLERS[method](message["params"]))


if __name__ == "__main__":
    main()
