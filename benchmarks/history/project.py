"""The scratch repository that a history is replayed in."""

import contextlib
import json
import re
import shlex
import subprocess
from pathlib import Path

from benchmarks import harness
from benchmarks.history.events import ROOT

# An empty file in one of these could change how git, an agent or the bank behaves.
SETTINGS_FOLDER = re.compile(r"/\.(git|claude|cursor|codex|memory-bank)(/|$)")


def install(machine: harness.Machine) -> None:
    """Wires Claude Code, and puts `mb` on the PATH as install.sh does."""
    machine.mb(machine.home, "install", "--agent", "claude-code")
    # Not a link: the bundle's script finds the bundle by the path that it was called with.
    script = shlex.quote(str(machine.home / ".claude/skills/memory-bank/scripts/mb"))
    launcher = machine.home / ".local/bin/mb"
    launcher.parent.mkdir(parents=True, exist_ok=True)
    launcher.write_text(f'#!/bin/sh\nexec {script} "$@"\n')
    launcher.chmod(0o755)


class Project:
    def __init__(self, home: Path, root: Path) -> None:
        self.home = home
        self.root = root
        self.branch = "main"
        # Nothing is inherited, so that the caller's settings cannot move a figure.
        self.env = {
            "HOME": str(home),
            "PATH": f"{home}/.local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "GIT_AUTHOR_NAME": "dev",
            "GIT_AUTHOR_EMAIL": "dev@example.invalid",
            "GIT_COMMITTER_NAME": "dev",
            "GIT_COMMITTER_EMAIL": "dev@example.invalid",
        }

    def create(self) -> None:
        self.root.mkdir(parents=True)
        self._run("git", "init", "--quiet", "--initial-branch=main")
        self._run("git", "commit", "--quiet", "--allow-empty", "-m", "Start")
        init = self._run("mb", "init")
        if init.returncode:
            raise RuntimeError(f"mb init exited {init.returncode}: {init.stderr}")

    def switch(self, branch: str, now: float) -> None:
        if branch in ("", "HEAD"):
            return
        branch = branch.replace("/", "-")  # git cannot hold both `fix` and `fix/login`
        if branch == self.branch:
            return
        if self._run("git", "switch", "--quiet", branch, now=now).returncode:
            self._run("git", "switch", "--quiet", "--create", branch, "main", now=now)
            self._run("git", "commit", "--quiet", "--allow-empty", "-m", "Work", now=now)
        self.branch = branch

    def touch(self, path: str) -> None:
        """Makes an empty stand-in for a file of the checkout."""
        if not path.startswith(f"{ROOT}/") or ".." in path or SETTINGS_FOLDER.search(path):
            return
        file = self.root / path.removeprefix(ROOT).lstrip("/")
        with contextlib.suppress(OSError):  # a name may be a file in one chat and a folder in another
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch()

    def recall(self, queries: list[str]) -> list[list[str]]:
        """The chats that `mb recall` finds for each query, best first."""
        lines = "".join(query + "\n" for query in queries)
        answers = self._run("mb", "recall", "-", "--json", "--limit", "100", stdin=lines)
        rankings = []
        for answer in answers.stdout.splitlines():
            rankings.append([hit["session_id"] for hit in json.loads(answer)["results"]])
        if len(rankings) != len(queries):
            raise RuntimeError(f"mb recall answered {len(rankings)} of {len(queries)} queries: {answers.stderr}")
        return rankings

    def fact_id(self, start: str) -> str | None:
        """Return the id of the fact or instruction in force whose text starts with this."""
        for kind in ("facts", "instructions"):
            for row in json.loads(self._run("mb", "list", kind, "--json").stdout)[kind]:
                if row["text"].startswith(start):
                    return str(row["id"])
        return None

    def learn(self) -> str:
        digest = self._run("mb", "learn")
        if digest.returncode:
            raise RuntimeError(f"mb learn exited {digest.returncode}: {digest.stderr}")
        return digest.stdout

    def _run(self, *command: str, stdin: str = "", now: float | None = None) -> subprocess.CompletedProcess[str]:
        env = dict(self.env)
        if now is not None:
            env["GIT_AUTHOR_DATE"] = env["GIT_COMMITTER_DATE"] = f"{int(now)} +0000"
        return subprocess.run(
            command, cwd=self.root, env=env, input=stdin, capture_output=True, encoding="utf-8", errors="replace"
        )
