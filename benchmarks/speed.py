"""One table of every command, MCP tool and hook, on real chats and ten times as many; another of the largest jobs."""

import argparse
import json
import re
import shlex
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import harness, hooks, inputs
from benchmarks.harness import Machine, Prose

# `{n}` is another number in each round, `{chat}` a chat's id, and `{note}` a note's.
COMMANDS = (
    *("init", "status", "recall checkpoint rewind fails in a worktree", "remember 'Keep part {n} small'"),
    *(f"list {kind}" for kind in ("chats", "notes", "instructions", "tasks", "ideas", "adrs", "plans", "failures")),
    *("show {chat}", "view --output ../page.html", "why cmd/entire/cli/setup.go", "context", "told", "learn"),
    *("note 'Part {n}' --body Settled.", "task add 'Part {n}'", "idea 'Part {n}'", "log 'Part {n}'"),
    *("adr 'Part {n}' --context Slow --decision Cache", "done --summary 'Part {n} works.'"),
    *("check", "confirm {note}", "edit {note} --print", "plan 'Part {n}'", "run totals --dry-run", "verify totals"),
    *("policy test 'git push'", "approvals list", "audit", "install", "import", "export ../memory-{n}.zip"),
    *("config", "doctor", "demo", "hook test sessionStart", "completion bash", "uninstall --dry-run", "forget {chat}"),
)
TOOLS: dict[str, dict[str, str]] = {
    "context": {},
    "recall": {"query": "checkpoint rewind fails in a worktree"},
    "show": {"id": "{chat}"},
    "why": {"path": "cmd/entire/cli/setup.go"},
    "check": {},
    "note": {"title": "Piece {n}", "body": "Settled."},
    "remember": {"text": "Keep piece {n} small"},
    "task": {"action": "add", "text": "Piece {n}"},
    "done": {"summary": "Piece {n} works."},
}
_SLOW_SECONDS = 2  # a case that takes longer is timed once

Figures = dict[str, float]


class Project:
    """Times the commands, tools and hooks of one project, each as the median of a few rounds by the clock."""

    def __init__(self, machine: Machine, path: Path, rounds: int) -> None:
        self._machine = machine
        self._path = path
        self._rounds = rounds
        self._launcher = str(machine.home / ".cursor/skills/memory-bank/scripts/mb")
        self._chats = sorted(inputs.private_folder(path).glob("sessions/*.md"), key=lambda each: each.stat().st_size)

    def figures(self) -> Figures:
        self._mb("recall checkpoint")  # builds the index
        self._mb("check")
        found = self._hooks()
        for name, command in (("mcp", "mcp"), ("gate", f"gate --name bank -- {self._launcher} mcp")):
            found[f"`mb {name}`, to its first answer"] = self._median(partial(self._start, command))
        with self._server("mcp") as ask:
            assert {tool["name"] for tool in ask("tools/list", {})["tools"]} == set(TOOLS)
            for name in TOOLS:
                found[f"MCP `{name}`"] = self._median(partial(self._call, ask, name))
        for command in COMMANDS:
            name = " ".join(command.split()[: 2 if command.startswith("list") else 1])
            found[f"`mb {name}`"] = self._median(partial(self._mb, command))
        return found

    def _hooks(self) -> Figures:
        prompts = ["Why does rewind fail in a worktree?", "Add a flag that lists checkpoints", "Fix the lint errors"]
        chats = hooks.Chats(self._machine, self._path, prompts)
        rounds = [{event: chats.fire(event).seconds for event in hooks.LIMITS} for _ in range(self._rounds * 2 + 1)]
        self._machine.require_no_hook_errors()
        return {f"Hook `{event}`": statistics.median(each[event] for each in rounds) for event in hooks.LIMITS}

    def _median(self, case: Callable[[], object]) -> float:
        seconds: list[float] = []
        while len(seconds) < self._rounds and max(seconds, default=0) < _SLOW_SECONDS:
            start = time.perf_counter()
            case()
            seconds.append(time.perf_counter() - start)
        return statistics.median(seconds)

    def _filled(self, template: str) -> str:
        chat = self._chats.pop(len(self._chats) // 2).stem if "{chat}" in template else ""
        return template.format(n=time.time_ns() % 10**9, chat=chat, note="2026-01-01_00001")

    def _mb(self, command: str) -> None:
        self._machine.run([self._launcher, *shlex.split(self._filled(command))], self._path, may_fail=True)

    def _call(self, ask: Callable[[str, dict[str, Any]], Any], tool: str) -> None:
        arguments = {name: self._filled(value) for name, value in TOOLS[tool].items()}
        result = ask("tools/call", {"name": tool, "arguments": arguments})
        assert not result.get("isError"), result

    def _start(self, command: str) -> None:
        with self._server(command):
            pass

    @contextmanager
    def _server(self, command: str) -> Iterator[Callable[[str, dict[str, Any]], Any]]:
        """Start an MCP server, and yield a function that sends it a request and returns the result."""
        words, pipe = [self._launcher, *shlex.split(command)], subprocess.PIPE
        with subprocess.Popen(words, cwd=self._path, env=self._machine.env, stdin=pipe, stdout=pipe) as server:

            def ask(method: str, params: dict[str, Any]) -> Any:
                assert server.stdin and server.stdout
                request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
                server.stdin.write(f"{json.dumps(request)}\n".encode())
                server.stdin.flush()
                return json.loads(server.stdout.readline())["result"]

            client = {"name": "benchmark", "version": "1"}
            ask("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
            yield ask
            server.kill()


def real_chats(machine: Machine, clones: Path, rounds: int) -> tuple[Figures, Figures, Figures]:
    """Return the figures of importing the real chats, and the times at that size and at ten times it."""
    usual = inputs.with_transcripts(machine, clones)
    first = machine.mb(usual, "import")
    again = machine.mb(usual, "import")
    imports = {"First import, by the clock": first.seconds, "First import": first.cpu, "Import again": again.cpu}
    large = inputs.tenfold(machine, usual)
    inputs.add_code_and_notes(machine, usual, files=1_000, notes=50)
    inputs.add_code_and_notes(machine, large, files=10_000, notes=500)
    return imports, Project(machine, usual, rounds).figures(), Project(machine, large, rounds).figures()


def long_chat(machine: Machine) -> Figures:
    found = {}
    for turns in (50, 5_000):
        project, prose = inputs.with_long_chat(machine, turns), Prose(8)
        rounds = []
        for _ in range(3):
            runs = (
                machine.fire("beforeSubmitPrompt", project, "long", prompt=(prompt := prose.words(15))),
                machine.fire("afterAgentResponse", project, "long", text=prose.words(70)),
                machine.fire("stop", project, "long"),
                machine.mb(project, "recall", prompt),
            )
            assert "long" in runs[-1].output
            rounds.append(sum(run.cpu for run in runs))
        found[f"A turn and a search, after {turns:,} turns"] = statistics.median(rounds)
    return found


def many_chats(machine: Machine) -> Figures:
    project = inputs.with_many_chats(machine, 10_000)
    for index in inputs.private_folder(project).glob("index-*"):
        index.unlink()
    found = {"10,000 chats: a new index": machine.mb(project, "recall", Prose(9).words(3)).cpu}
    size = sum(index.stat().st_size for index in inputs.private_folder(project).glob("index-*"))
    found["10,000 chats: the index, in MB"] = size / 1e6
    for command in ("export ../chats.zip", "learn", "view --output ../page.html"):
        found[f"10,000 chats: `mb {command.split()[0]}`"] = machine.mb(project, *command.split()).cpu
    return found


def many_files(machine: Machine) -> Figures:
    project = machine.project("files")
    inputs.add_code_and_notes(machine, project, files=100_000, notes=2_000)
    machine.mb(project, "check", may_fail=True)
    return {
        "`mb check` again, in 100,000 files": machine.mb(project, "check", may_fail=True).cpu,
        "`mb list notes`, of 2,000": machine.mb(project, "list", "notes").cpu,
    }


def _limit(name: str, before: Figures, after: Figures) -> float | None:
    if name.endswith("5,000 turns"):
        return after[name.replace("5,000", "50")] * 3
    if name == "Import again":
        return after["First import"] / 8
    if name == "First import, by the clock":
        return before[name] / 2
    return before[name] / 3 if re.match("10,000|`mb", name) else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, metavar="CLONES", help="holds entireio+cli/repo")
    parser.add_argument("before", type=Path, metavar="CHECKOUT", help="the version to compare with")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    columns, jobs = [], []
    for checkout in (options.before.resolve(), harness.REPO):
        with harness.machine(checkout) as machine:
            imports, usual, large = real_chats(machine, options.clones, options.rounds)
            columns.append((usual, large))
            jobs.append(imports | long_chat(machine) | many_chats(machine) | many_files(machine))

    print("| Milliseconds | Before | Now | Ten times, before | Ten times, now |\n|---|---|---|---|---|")
    for name in columns[0][0]:
        cells = [f"{version[size][name] * 1000:,.0f}" for size in (0, 1) for version in columns]
        print(f"| {' | '.join([name, *cells])} |")
    print("\n| CPU seconds | Before | Now | Limit |\n|---|---|---|---|")
    before, after = jobs
    missed = False
    for name, figure in after.items():
        limit = _limit(name, before, after)
        is_missed = limit is not None and figure > limit
        shown = f"**{figure:.2f}, missed**" if is_missed else f"{figure:.2f}"
        print(f"| {name} | {before[name]:.2f} | {shown} | {'' if limit is None else f'{limit:.2f}'} |")
        missed |= is_missed
    raise SystemExit(int(missed))


if __name__ == "__main__":
    main()
