"""How CPU time grows with many open chats and with a long log. Give another checkout's path to measure that one."""

import json
import sys
import time
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import Machine, Prose, Verdict

OPEN_CHATS = (500, 2000)
LOG_MEGABYTES = (2.5, 10)
STEEPEST = 6  # for four times the input; quadratic work would take 16 times as long


def cpu_seconds(machine: Machine, project: Path, *arguments: str) -> float:
    return machine.mb(project, *arguments, may_fail=True).cpu


def open_chats(machine: Machine, count: int) -> dict[str, float]:
    """Chats that never reported a `stop`, which the next command merges."""
    project, prose = machine.project(f"chats-{count}"), Prose(1)
    folder = project / ".git/memory-bank/journal"
    folder.mkdir(exist_ok=True)
    for number in range(count):
        origin = [f"chat-{number:05}", "cursor", "main", ""]
        moment = time.time() - count + number
        said = (("prompt", f"Fix the {prose.words(12)}"), ("edit", f"src/{number}.py"), ("answer", prose.words(40)))
        lines = [json.dumps([origin, [kind, text, "", moment]]) for kind, text in said]
        (folder / f"{origin[0]}.jsonl").write_text("\n" + "\n".join(lines) + "\n")
    seconds = cpu_seconds(machine, project, "context")
    if any(folder.iterdir()):
        raise RuntimeError("the journals were not merged")
    return {"merging open chats": seconds}


def log_entry(prose: Prose, number: int) -> str:
    when, key = time.strftime("%Y-%m-%d %H:%M", time.gmtime(1_600_000_000 + number * 3600)), f"old-{number:06}"
    return (
        f"\n## {when} {key}\n\n### Auto-capture {when[:10]} (session {key})\n- Goal: {prose.words(10)}\n"
        f"- Files: src/{prose.words(1)}.py\n- Outcome: {prose.words(15)} <!-- mb:{key}:1 -->\n"
    )


def long_log(machine: Machine, megabytes: float) -> dict[str, float]:
    """A tracked log. The two branches differ in its first entry, so that every other entry changes its line."""
    project, prose = machine.project(f"log-{megabytes}"), Prose(2)
    machine.mb(project, "init", "--share-log")
    log = project / ".memory-bank/progress.md"
    count = int(megabytes * 1_000_000 / len(log_entry(prose, 0)))
    entries = "".join(log_entry(prose, number) for number in range(1, count))
    log.write_text(f"# Progress\n{log_entry(prose, 0)}{entries}")
    machine.commit(project)
    machine.run(["git", "switch", "--quiet", "--create", "other"], project)
    log.write_text(f"# Progress\n{entries}{log_entry(prose, count)}")
    machine.commit(project)
    machine.fire("beforeSubmitPrompt", project, "doomed", prompt="Fix the rounding of invoice totals")
    machine.fire("sessionEnd", project, "doomed")
    machine.commit(project)

    seconds = {"indexing a log": cpu_seconds(machine, project, "recall", "rounding")}
    seconds["mb forget --progress"] = cpu_seconds(machine, project, "forget", "doomed", "--progress")
    machine.commit(project)
    machine.run(["git", "switch", "--quiet", "main"], project)
    seconds["mb recall after a branch switch"] = cpu_seconds(machine, project, "recall", "rounding")
    return seconds


def main() -> None:
    verdict = Verdict()
    checkout = Path(sys.argv[1]).resolve() if sys.argv[1:] else harness.REPO
    with harness.machine(checkout) as machine:
        small = open_chats(machine, OPEN_CHATS[0]) | long_log(machine, LOG_MEGABYTES[0])
        large = open_chats(machine, OPEN_CHATS[1]) | long_log(machine, LOG_MEGABYTES[1])
    print(f"CPU seconds for {OPEN_CHATS[0]} and {OPEN_CHATS[1]} chats, {LOG_MEGABYTES[0]} and {LOG_MEGABYTES[1]} MB")
    for name, seconds in large.items():
        verdict.at_most(f"{name}: {small[name]:.1f} s, then {seconds:.1f} s", seconds / small[name], STEEPEST, "x")
    verdict.exit()


if __name__ == "__main__":
    main()
