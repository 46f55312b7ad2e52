"""The guard's hook against the floor, and a call through the gate against a direct one, each interleaved."""

import asyncio
import json
import os
import statistics
import time
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mcp import Client, StdioServerParameters

from benchmarks import harness

_EVERYTHING = str(harness.REPO / ".tools/node_modules/.bin/mcp-server-everything")
_POLICY = {
    "permissions": {
        "ask": ["Shell(npm:publish*)"],
        "deny": ["Shell(dropdb)", "Shell(git:reset --hard*)", "Read(.env*)", "Write(vendor/**)", "Mcp(db:drop_*)"],
    }
}


class Call(NamedTuple):
    tool: str
    arguments: dict[str, str]
    limit: int  # in multiples of the floor
    is_denied: bool = False


_CALLS = {
    "a command that needs no parsing": Call("Shell", {"command": "pytest -q tests"}, limit=5),
    "a file that may be read": Call("Read", {"file_path": "src/app.py"}, limit=5),
    "a file that is denied": Call("Read", {"file_path": ".env"}, limit=5, is_denied=True),
    "a parsed command that passes": Call("Shell", {"command": "rm -rf build && git push origin topic"}, limit=6),
    "a parsed command that is denied": Call(
        "Shell", {"command": "cd src; sudo sh -c 'rm -rf ~'"}, limit=6, is_denied=True
    ),
}


async def _round_trips(machine: harness.Machine, project: Path, rounds: int) -> dict[str, float]:
    commands = {
        "direct": [_EVERYTHING, "stdio"],
        "gated": [*machine.mb_command, "gate", "--name", "all", "--", _EVERYTHING, "stdio"],
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    async with AsyncExitStack() as stack:
        clients = {}
        for name, (program, *arguments) in commands.items():
            env = machine.env | {"PATH": os.environ["PATH"]}
            server = StdioServerParameters(command=program, args=arguments, cwd=project, env=env)
            clients[name] = await stack.enter_async_context(Client(server, mode="legacy"))
        for _ in range(rounds):
            for name, client in clients.items():
                start = time.perf_counter()
                result = await client.call_tool("echo", {"message": "hi"})
                times[name].append(time.perf_counter() - start)
                assert "Echo: hi" in str(result.content)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def main() -> None:
    verdict = harness.Verdict()
    with harness.machine() as machine:
        project, chat = machine.project("shop"), harness.new_id()
        harness.fill_bank(machine, project, 1000)
        (project / ".memory-bank/policy.json").write_text(json.dumps(_POLICY))
        machine.fire("sessionStart", project, chat)

        def ask(call: Call) -> harness.Run:
            run = machine.fire("preToolUse", project, chat, tool_name=call.tool, tool_input=call.arguments)
            assert ("deny" in run.output) == call.is_denied
            return run

        cases = {name: partial(ask, call) for name, call in _CALLS.items()}
        _, found = machine.against_floor(cases, 40)
        trips = asyncio.run(_round_trips(machine, project, 1000))
    for name, call in _CALLS.items():
        verdict.at_most(f"preToolUse, {name}", found[name], call.limit, "x")
    print(f"echo: {trips['direct'] * 1000:.2f} ms direct, {trips['gated'] * 1000:.2f} ms through the gate")
    verdict.at_most("what the gate adds, in direct round trips", trips["gated"] / trips["direct"] - 1, 2, "x")
    verdict.exit()


if __name__ == "__main__":
    main()
