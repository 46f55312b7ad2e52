"""Eight chats at once beside commands and hand edits, with processes killed, the disk filled and the index corrupted.

The chats contend for the state file, which is also held, corrupted, or with `--read-only-state` mounted read-only.
It runs in a mount namespace of its own, where the project lies on a small file system that can really be filled.
A hook has *finished* if it exited 0 and logged no error but about the state file; its event must then be in the
record exactly once.
A fact must be in the store exactly once if its command finished, or if its answer is in a record at all.
Each seed prints one JSON object. A storm that fails keeps its evidence in a folder, which that object names.
"""

import argparse
import contextlib
import json
import os
import random
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks import harness
from benchmarks.harness import Machine

CHATS = 8
KILLED_SHARE = 0.1
SHRINKS_KEPT = 5
FACTS = "instructions.md"
STATE = "state.sqlite"
REPEATED_SHARE = 0.05  # hosts deliver some events twice


class Storm:
    def __init__(self, machine: Machine, project: Path, seed: int) -> None:
        self.machine, self.project, self.seed = machine, project, seed
        self.log = project / ".memory-bank" / "progress.md"
        self.private = project / ".git" / "memory-bank"
        self.counts: Counter[str] = Counter()
        self.finished: list[tuple[str, str]] = []  # the chat or bank file, and the text that it must hold
        self.unfinished: list[tuple[str, str]] = []
        self.declared: list[tuple[str, str]] = []  # the chat, and the token of a fact in one of its answers
        self.violations: list[str] = []
        self.lost: list[tuple[str, str]] = []
        self.doubled: list[tuple[str, str]] = []
        self.errors: list[str] = []  # all that hooks and commands reported, expected or not
        self.shrinks: list[tuple[bytes, bytes]] = []  # the log before and after
        self.is_over = threading.Event()

    @property
    def has_failed(self) -> bool:
        return bool(self.violations or self.lost or self.doubled)

    def run(self, command: list[str], stdin: str, dice: random.Random, state: Path) -> bool:
        """Whether it succeeded. Some runs are killed on purpose."""
        env = self.machine.env | {"MB_STATE_DIR": str(state)}
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command, cwd=self.project, env=env, stdin=pipe, stdout=pipe, stderr=pipe, text=True, start_new_session=True
        ) as process:
            is_doomed = dice.random() < KILLED_SHARE
            try:
                output, errors = process.communicate(stdin, timeout=dice.uniform(0.01, 0.7) if is_doomed else 120)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                self.counts["killed"] += 1
                if not is_doomed:
                    self.violations.append(f"stuck: {command[-1]}")
                return False
        if errors:
            self.errors.append(f"{time.time():.3f} {command[-1]}: {errors.strip()}")
        is_hook = command[0] == "/bin/sh"
        if "Traceback" in errors or (is_hook and (process.returncode or not output.startswith("{"))):
            self.violations.append(f"{command[-1]} exited {process.returncode}: {errors[-300:]}")
        return process.returncode == 0

    def chat(self, number: int, events: int) -> None:
        dice = random.Random(self.seed * 100 + number)
        state = self.machine.root / f"state-{number}"
        chat_id = harness.new_id()
        for step in range(events):
            token = f"tok{number}x{step}z"
            event, fields = _event(dice, token, self.project)
            payload = harness.payload(event, self.project, chat_id, **fields)
            deliveries = 2 if dice.random() < REPEATED_SHARE else 1
            finishes = [self._run_hook(event, payload, dice, state) for _ in range(deliveries)]
            self.counts["events"] += 1
            if fields:
                self._expect(chat_id, token, has_finished=any(finishes))
            if "For later chats" in fields.get("text", ""):
                self.declared.append((chat_id, token))
            if event == "sessionEnd" and dice.random() < 0.5:
                chat_id = harness.new_id()

    def _run_hook(self, event: str, payload: str, dice: random.Random, state: Path) -> bool:
        """Whether the hook finished."""
        has_succeeded = self.run(["/bin/sh", "-c", self.machine.hook_command(event)], payload, dice, state)
        errors = state / "errors.jsonl"
        if not errors.exists():
            return has_succeeded
        logged = errors.read_text()
        errors.unlink()
        self._require_expected(logged)
        if logged.strip() and all(STATE in line for line in logged.split("\n") if line):
            self.counts["hook runs without the state file"] += 1
            return has_succeeded  # recording must not depend on it
        self.counts["hook runs that reported an error"] += 1
        return False

    def _expect(self, place: str, token: str, *, has_finished: bool) -> None:
        if has_finished:
            self.finished.append((place, token))
        else:
            self.unfinished.append((place, token))

    def _require_expected(self, errors: str) -> None:
        for line in filter(None, errors.split("\n")):
            self.errors.append(line)
            if not any(cause in line.lower() for cause in ("no space", "search index", "has held", STATE)):
                self.violations.append(f"unexpected hook error: {line}")

    def commands(self) -> None:
        dice, step = random.Random(self.seed), 0
        while not self.is_over.wait(0.3):
            token = f"cli{step}z"
            step += 1
            arguments, file = dice.choice(
                [
                    (["task", "add", token], "checklist.md"),
                    (["idea", token], "backlog.md"),
                    (["log", token], "progress.md"),
                    (["remember", "--fact", f"The service {token} needs a restart."], FACTS),
                    (["recall", "step"], ""),
                ]
            )
            has_succeeded = self.run([*self.machine.mb_command, *arguments], "", dice, self.machine.root / "state")
            self.counts["commands"] += 1
            if file:
                self._expect(file, token, has_finished=has_succeeded)

    def vandal(self, pause: float) -> None:
        dice, step = random.Random(self.seed + 1), 0
        while not self.is_over.wait(dice.uniform(0.5, 1.5) * pause):
            step += 1
            if step % 3 == 0:
                self._fill_disk(dice.uniform(0.2, 0.6))
            elif step % 3 == 1:
                self._hold_state(dice.uniform(0.5, 2))
                self._corrupt_caches(dice)
            else:
                self.counts["hand edits"] += 1
                (self.log.parent / "status.md").write_text(f"**Focus:** step {step}\n")
                with self.log.open("a") as log:
                    log.write(f"\n## 2026-01-01 by hand\n\n- hand{step}z\n")
                self.finished.append(("progress.md", f"hand{step}z"))

    def _fill_disk(self, seconds: float) -> None:
        filler = self.project.parent / "filler"
        with filler.open("wb", buffering=0) as file:
            deadline = None
            while deadline is None or time.monotonic() < deadline:
                try:
                    file.write(bytes(1 << 20))
                except OSError:
                    deadline = deadline or time.monotonic() + seconds
                    time.sleep(0.01)
        filler.unlink()
        self.counts["full disks"] += 1

    def _hold_state(self, seconds: float) -> None:
        with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(self.private / STATE)) as holder:
            holder.execute("BEGIN EXCLUSIVE")
            self.is_over.wait(seconds)
            self.counts["holds of the state file"] += 1

    def _corrupt_caches(self, dice: random.Random) -> None:
        for path in (*self.private.glob("index*.sqlite"), self.private / STATE):
            with contextlib.suppress(OSError), path.open("r+b") as file:
                file.seek(dice.randrange(os.fstat(file.fileno()).st_size + 1))
                file.write(dice.randbytes(2000))
        self.counts["corruptions"] += 1

    def watch_log(self) -> None:
        seen = b""
        while not self.is_over.wait(0.02):
            now = self.log.read_bytes()
            if not now.startswith(seen):
                self.violations.append(f"progress.md lost or changed bytes at {time.time():.3f}")
                if len(self.shrinks) < SHRINKS_KEPT:
                    self.shrinks.append((seen, now))
            seen = now

    def audit(self) -> None:
        # These need the lock and a sound index, so they also show that neither is stuck.
        self.machine.mb(self.project, "log", "The storm is over")
        self.machine.mb(self.project, "context")
        if not json.loads(self.machine.mb(self.project, "recall", "storm", "--json").output)["results"]:
            self.violations.append("search finds nothing afterwards")
        held = {
            path.stem: path.read_text().partition("\n---\n")[2] for path in (self.private / "sessions").glob("*.md")
        }
        held |= {path.name: path.read_text(errors="replace") for path in self.log.parent.glob("*.md")}
        held[FACTS] = (self.private / FACTS).read_text() if (self.private / FACTS).exists() else ""
        for chat_id, token in self.declared:
            self._expect(FACTS, token, has_finished=token in held.get(chat_id, ""))
        self.counts["facts checked"] = sum(place == FACTS for place, _ in self.finished)
        self.counts["finished, and checked"] = len(self.finished)
        self.lost = [(place, token) for place, token in self.finished if token not in held.get(place, "")]
        written = self.finished + self.unfinished
        self.doubled = [(place, token) for place, token in written if held.get(place, "").count(token) > 1]
        marks = Counter(re.findall(r"<!-- mb:(\S+) -->", held["progress.md"]))
        self.doubled += [("progress.md", mark) for mark, count in marks.items() if count > 1]
        self.counts["lost"] = len(self.lost)
        self.counts["doubled"] = len(self.doubled)
        self.counts["log entries"] = len(marks)

    def keep_evidence(self, parent: Path | None) -> Path:
        """Copy what explains a failure off the disk that is about to go."""
        if parent:
            parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=f"mb-faults-seed-{self.seed}-", dir=parent))
        findings = {"seed": self.seed, "violations": self.violations, "lost": self.lost, "doubled": self.doubled}
        findings |= {"unfinished": self.unfinished, "counts": self.counts}
        (folder / "findings.json").write_text(json.dumps(findings, indent=2))
        (folder / "errors.txt").write_text("".join(f"{error}\n" for error in self.errors))
        for number, (before, after) in enumerate(self.shrinks, 1):
            (folder / f"log-{number}-before.md").write_bytes(before)
            (folder / f"log-{number}-after.md").write_bytes(after)
        for name, source in (("bank", self.log.parent), ("private", self.private)):
            if source.is_dir():
                shutil.copytree(source, folder / name, symlinks=True)
        return folder


def _event(dice: random.Random, token: str, project: Path) -> tuple[str, dict[str, Any]]:
    shell = {"tool_name": "Shell", "tool_input": {"command": f"make {token}"}}
    choices: list[tuple[int, str, dict[str, Any]]] = [
        (3, "beforeSubmitPrompt", {"prompt": f"Work on step {token}"}),
        (5, "afterFileEdit", {"file_path": str(project / f"{token}.py")}),
        (4, "postToolUse", shell),
        (2, "postToolUseFailure", shell | {"error_message": "error: broken"}),
        (2, "afterAgentResponse", {"text": f"Finished {token}"}),
        (1, "afterAgentResponse", {"text": f"Finished.\n\nFor later chats: The job {token} runs at night."}),
        (3, "stop", {}),
        (1, "sessionEnd", {}),
    ]
    return dice.choices(choices, [weight for weight, _, _ in choices])[0][1:]


def _run_storm(storm: Storm, events: int) -> None:
    with ThreadPoolExecutor(CHATS + 3) as pool:
        others = [pool.submit(storm.commands), pool.submit(storm.vandal, 1.5), pool.submit(storm.watch_log)]
        try:
            list(pool.map(storm.chat, range(CHATS), [events // CHATS] * CHATS))
        finally:
            storm.is_over.set()
    for other in others:
        other.result()


def judge(storm: Storm, events: int, evidence: Path | None) -> dict[str, Any]:
    """Run a storm and check it. The report has `evidence` only if it failed."""
    try:
        _run_storm(storm, events)
        storm.audit()
    except Exception:  # such as a command that the storm left unable to run
        storm.violations.append(traceback.format_exc())
    report = {"seed": storm.seed, **storm.counts, "violations": storm.violations}
    if storm.has_failed:
        report["evidence"] = str(storm.keep_evidence(evidence))
    return report


def _on_small_disk(seed: int, events: int, evidence: Path | None, *, is_state_read_only: bool) -> dict[str, Any]:
    with harness.machine() as machine:
        disk = machine.root / "disk"
        disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "none", disk], check=True)
        try:
            storm = Storm(machine, machine.project("disk/shop"), seed)
            machine.fire("sessionStart", storm.project, harness.new_id())  # this makes the state file
            if is_state_read_only:  # the namespace's root would ignore a file's mode
                subprocess.run(
                    ["mount", "--bind", "-o", "ro", storm.private / STATE, storm.private / STATE], check=True
                )
            return judge(storm, events, evidence)
        finally:
            subprocess.run(["umount", "--lazy", disk], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=5000)
    parser.add_argument("--seed", "--seeds", dest="seeds", type=int, nargs="+", default=[1], help="a storm for each")
    parser.add_argument("--evidence", type=Path, help="where to keep it; by default, among temporary files")
    parser.add_argument("--read-only-state", action="store_true", help="mount the state file read-only")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.inside:
        again = [sys.executable, "-m", "benchmarks.faults", "--inside", *sys.argv[1:]]
        os.execvp("unshare", ["unshare", "--map-root-user", "--mount", *again])
    failures = []
    for seed in options.seeds:
        report = _on_small_disk(seed, options.events, options.evidence, is_state_read_only=options.read_only_state)
        print(json.dumps(report, indent=2), flush=True)
        if "evidence" in report:
            failures.append(f"Seed {seed} failed. Its evidence is in {report['evidence']}")
    if failures:
        raise SystemExit("\n".join(failures))


if __name__ == "__main__":
    main()
