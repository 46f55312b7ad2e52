"""A project with plans, and the scripted agent standing on its PATH as Cursor's `agent`."""

import json
import shlex
import subprocess
import sys
import time
from pathlib import Path

from support.machine import write
from support.systems import skip_on_windows

BRANCH = "mb/run/shop"


def stage(number, *, after="none", verify=None, title=None):
    """A stage of a plan. By default it is checked by `test -f NUMBER.txt`; `verify=""` gives it no check."""
    if verify is None:
        verify = f"test -f {number}.txt"
    text = f"### Stage {number}: {title or f'Part {number}'}\n\n**After:** {after}\n"
    if verify:
        text += f"**Verify:** `{verify}`\n"
    return text + f"\n- [ ] Shop task number {number}\n\n"


def eventually(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(pid):
    skip_on_windows("ps")
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


class Workshop:
    def __init__(self, machine, **options):
        skip_on_windows("a POSIX shell for the scripted agent and the plans' checks")
        self.machine, self.project = machine, machine.project(**options)
        self.bank = self.project.bank
        self.folder = machine.root / "agent"
        program = Path(__file__).with_name("scripted_agent.py")
        launcher = f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", "-S", str(program)])} "$@"\n'
        write(self.folder / "agent", launcher).chmod(0o755)
        self.env = {"PATH": f"{self.folder}:{machine.env['PATH']}", "SCRIPTED_AGENT": str(self.folder)}
        self.script({})

    def plan(self, *stages, name="shop", introduction="Build the shop."):
        path = write(self.bank / "plans" / f"{name}.md", f"# Plan: {name}\n\n{introduction}\n\n{''.join(stages)}")
        self.project.commit()
        return path

    def script(self, script):
        write(self.folder / "script.json", json.dumps(script))

    def run(self, *options, code=0, stdin=""):
        return self.project.json("run", "shop", *options, env=self.env, code=code, stdin=stdin)

    def start(self, *options):
        command = [*self.machine.mb_command, "run", "shop", *options]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, cwd=self.project.path, env=self.machine.env | self.env, text=True, **pipes)

    def heard(self, key):
        log = self.folder / "heard.jsonl"
        if not log.exists():
            return []
        whole_lines = log.read_text().split("\n")[:-1]
        rows = map(json.loads, whole_lines)
        return [row for row in rows if key in row]

    def sent(self, method):
        return [row["params"] for row in self.heard("method") if row["method"] == method]

    def turns(self):
        return [row["turn"] for row in self.heard("turn")]

    def permissions(self):
        asked = [row for row in self.heard("asked") if row["asked"] == "session/request_permission"]
        return [row["reply"]["outcome"]["optionId"] == "allow-once" for row in asked]

    def survivors(self):
        pids = [row[key] for key in ("pid", "child") for row in self.heard(key)]
        return [pid for pid in pids if is_running(pid)]

    def merged(self, branch=BRANCH):
        return self.project.git("diff", "--name-only", f"main...{branch}").splitlines()

    def worktrees(self):
        return self.project.git("worktree", "list").splitlines()[1:]


def stages(report):
    return {each["stage"]: each for each in report["plans"][0]["stages"]}


def statuses(report):
    return [each["status"] for each in report["plans"][0]["stages"]]
