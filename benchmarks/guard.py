"""The guard's hook against the floor, and a call through the gate against a direct one, each interleaved."""

import asyncio
import json
import os
import statistics
import time
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from mcp import Client, StdioServerParameters

from benchmarks import harness

_EVERYTHING = str(harness.REPO / ".tools/node_modules/.bin/mcp-server-everything")
_POLICY = {
    "permissions": {
        "ask": ["Shell(npm:publish*)"],
        "deny": ["Shell(dropdb)", "Shell(git:reset --hard*)", "Read(.env*)", "Write(vendor/**)", "Mcp(db:drop_*)"],
    }
}
# A call, its limit, and whether it should be denied.
_CALLS = {
    "a command that needs no parsing": ("Shell", {"command": "pytest -q tests"}, 5, False),
    "a file that may be read": ("Read", {"file_path": "src/app.py"}, 5, False),
    "a file that is denied": ("Read", {"file_path": ".env"}, 5, True),
    "a parsed command that passes": ("Shell", {"command": "rm -rf build && git push origin topic"}, 6, False),
    "a parsed command that is denied": ("Shell", {"command": "cd src; sudo sh -c 'rm -rf ~'"}, 6, True),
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

        def ask(tool: str, arguments: dict[str, str], is_denied: bool) -> harness.Run:
            run = machine.fire("preToolUse", project, chat, tool_name=tool, tool_input=arguments)
            assert ("deny" in run.output) == is_denied
            return run

        cases = {name: partial(ask, tool, arguments, denied) for name, (tool, arguments, _, denied) in _CALLS.items()}
        _, found = machine.against_floor(cases, 40)
        trips = asyncio.run(_round_trips(machine, project, 1000))
    for name, (_, _, limit, _) in _CALLS.items():
        verdict.at_most(f"preToolUse, {name}", found[name], limit, "x")
    print(f"echo: {trips['direct'] * 1000:.2f} ms direct, {trips['gated'] * 1000:.2f} ms through the gate")
    verdict.at_most("what the gate adds, in direct round trips", trips["gated"] / trips["direct"] - 1, 2, "x")
    verdict.exit()


if __name__ == "__main__":
    main()
