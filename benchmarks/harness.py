"""What benchmarks share: a scratch machine with the hooks installed, big banks, and timing against the floor."""

import json
import os
import random
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

REPO = Path(__file__).resolve().parents[1]
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"]


class Run(NamedTuple):
    seconds: float
    output: str
    cpu: float = 0.0  # user and system seconds, which a busy machine changes less than the clock


class Machine:
    def __init__(self, root: Path, checkout: Path = REPO) -> None:
        self.root = root
        self.home = root / "home"
        self.home.mkdir()
        passed_on = {
            name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_", "MB_SEMANTIC"))
        }
        hub = os.environ.get("HF_HOME") or os.path.expanduser("~/.cache/huggingface")
        self.env = passed_on | {
            "HOME": str(self.home),
            "PATH": os.defpath,
            "PYTHONPATH": str(checkout),
            "TZ": "UTC",
            "HF_HOME": hub,
            **{f"GIT_{who}_NAME": "Benchmark" for who in ("AUTHOR", "COMMITTER")},
            **{f"GIT_{who}_EMAIL": "benchmark@example.invalid" for who in ("AUTHOR", "COMMITTER")},
        }
        self.mb_command = [sys.executable, "-P", "-m", "memory_bank"]
        self.mb(self.home, "install")
        self.floor = f"{shlex.quote(str(self.home / '.cursor/skills/memory-bank/.runtime/python'))} -I -S -c pass"

    def run(self, command: list[str], cwd: Path, stdin: str = "", *, may_fail: bool = False) -> Run:
        start, cpu = time.perf_counter(), _children_cpu()
        result = subprocess.run(
            command, cwd=cwd, env=self.env, input=stdin, capture_output=True, encoding="utf-8", check=False
        )
        seconds = time.perf_counter() - start
        if result.returncode and (result.stderr or not may_fail):
            raise RuntimeError(f"{command} exited {result.returncode}: {result.stdout}{result.stderr}")
        return Run(seconds, result.stdout, _children_cpu() - cpu)

    def mb(self, cwd: Path, *arguments: str, stdin: str = "", may_fail: bool = False) -> Run:
        return self.run([*self.mb_command, *arguments], cwd, stdin, may_fail=may_fail)

    def commit(self, project: Path) -> None:
        self.run(["git", "add", "--all"], project)
        self.run(["git", "-c", "gc.auto=0", "commit", "--quiet", "--allow-empty", "-m", "Change"], project)

    def shell(self, command: str, stdin: str = "") -> Run:
        return self.run(["/bin/sh", "-c", command], self.home, stdin)

    def project(self, name: str, storage: str = "local") -> Path:
        path = self.root / name
        path.mkdir()
        self.run(["git", "init", "--quiet", "--initial-branch=main"], path)
        self.mb(path, "init", "--storage", storage)
        return path

    def hook_command(self, event: str) -> str:
        return str(json.loads((self.home / ".cursor/hooks.json").read_text())["hooks"][event][0]["command"])

    def fire(self, event: str, project: Path, chat_id: str, **fields: Any) -> Run:
        """One installed hook, run as Cursor runs it."""
        return self.shell(self.hook_command(event), payload(event, project, chat_id, **fields))

    def peak_megabytes(self, command: list[str], cwd: Path, stdin: str = "") -> float:
        # From a small parent, since a child's peak starts at the size of whoever forked it.
        probe = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        peak = int(self.run([sys.executable, "-I", "-S", "-c", probe, *command], cwd, stdin).output)
        return peak / (1024**2 if sys.platform == "darwin" else 1024)

    def require_no_hook_errors(self) -> None:
        """A hook that fails early would look fast."""
        for log in self.home.rglob("errors.jsonl"):
            raise RuntimeError(f"hooks logged errors: {log.read_text()[-1000:]}")

    def against_floor(self, cases: Mapping[str, Callable[[], Run]], rounds: int) -> tuple[float, dict[str, float]]:
        """The floor's median seconds, and each case's median as a multiple of it, interleaved in one run."""
        floors: list[float] = []
        times: dict[str, list[float]] = {name: [] for name in cases}
        for _ in range(rounds):
            for name, case in cases.items():
                floors.append(self.shell(self.floor).seconds)
                times[name].append(case().seconds)
        self.require_no_hook_errors()
        floor = statistics.median(floors)
        return floor, {name: statistics.median(seconds) / floor for name, seconds in times.items()}


def _children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def payload(event: str, project: Path, chat_id: str, **fields: Any) -> str:
    common = {
        "hook_event_name": event,
        "cursor_version": "3.30.0",
        "conversation_id": chat_id,
        "generation_id": new_id(),
    }
    return json.dumps(common | {"workspace_roots": [str(project)], "tool_use_id": new_id()} | fields)


def new_id() -> str:
    return str(uuid.uuid4())


@contextmanager
def machine(checkout: Path = REPO) -> Iterator[Machine]:
    with tempfile.TemporaryDirectory(prefix="mb-bench-") as folder:
        yield Machine(Path(folder).resolve(), checkout)


class Prose:
    """Seeded text in 30,000 invented words, whose frequencies follow Zipf's law as real words do."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        words = random.Random(0)
        self._words = ["".join(words.choices(_SYLLABLES, k=words.randint(2, 4))) for _ in range(30_000)]
        self._weights = list(accumulate(1 / (rank + 10) for rank in range(len(self._words))))

    def words(self, count: int) -> str:
        return " ".join(self.random.choices(self._words, cum_weights=self._weights, k=count))


def write_chats(path: Path, count: int) -> list[str]:
    """Chats of four turns, about 2.5 kB each, for `mb import`. Returns each one's opening prompt."""
    prose, openings = Prose(1), []
    with path.open("w") as file:
        for number in range(count):
            messages = [
                {"role": role, "text": prose.words(size)}
                for _ in range(4)
                for role, size in (("user", 15), ("assistant", 70))
            ]
            started = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1_700_000_000 + number * 3600))
            file.write(json.dumps({"id": f"chat-{number:05}", "started": started, "messages": messages}) + "\n")
            openings.append(messages[0]["text"])
    return openings


def fill_bank(machine: Machine, project: Path, sessions: int) -> list[str]:
    """A bank in long use: the chats, a log entry for each, a note for every tenth, and grown pages."""
    bank, prose = Path(json.loads(machine.mb(project, "context", "--json").output)["bank"]), Prose(2)
    with (bank / "progress.md").open("a") as log:
        for number in range(sessions):
            when, key = time.strftime("%Y-%m-%d %H:%M", time.gmtime(1_700_000_000 + number * 3600)), f"chat-{number:05}"
            log.write(
                f"\n## {when} {key}\n\n### Auto-capture {when[:10]} (session {key[:8]})\n- Goal: {prose.words(10)}\n"
            )
            log.write(f"- Files: src/{prose.words(1)}.py\n- Outcome: {prose.words(15)} <!-- mb:{key}:1 -->\n")
            if number % 10 == 0:
                note = f"---\ntype: decision\n---\n\n# {prose.words(5)}\n\n{prose.words(50)}\n"
                (bank / "notes" / f"{when[:10]}_{number:05}_note.md").write_text(note)
    for name, row in (("status.md", "- {}"), ("checklist.md", "- [ ] {}"), ("roadmap.md", "- {}")):
        parts = (
            f"\n## {prose.words(2)}\n\n" + "\n".join(row.format(prose.words(10)) for _ in range(8)) for _ in range(8)
        )
        (bank / name).write_text("# Page\n" + "\n".join(parts) + "\n")
    source = machine.root / "chats.jsonl"
    openings = write_chats(source, sessions)
    machine.mb(project, "import", str(source))
    return openings


class Verdict:
    """Prints each figure beside its limit, and remembers a miss."""

    def __init__(self) -> None:
        self.missed = False

    def at_most(self, name: str, figure: float, limit: float, unit: str = "") -> None:
        self._print(name, figure, f"at most {limit:g}", unit, figure <= limit)

    def at_least(self, name: str, figure: float, limit: float, unit: str = "") -> None:
        self._print(name, figure, f"at least {limit:g}", unit, figure >= limit)

    def _print(self, name: str, figure: float, limit: str, unit: str, is_met: bool) -> None:
        print(f"{name:58} {figure:7.2f}{unit:3} {limit}{'' if is_met else '  MISSED'}", flush=True)
        self.missed |= not is_met

    def exit(self) -> None:
        raise SystemExit(int(self.missed))
