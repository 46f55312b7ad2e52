"""Eight independent stages of five seconds each, at `--jobs 8` against `--jobs 1`: the whole of `mb run`, timed."""

import json
import shlex
import sys

from benchmarks import harness

STAGES = 8
SECONDS = 5
_AGENT = f"""
import json, os, sys, time
for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "session/prompt":
        time.sleep({SECONDS})
        open(os.path.basename(os.getcwd()) + ".txt", "w").close()
    result = {{"protocolVersion": 1, "sessionId": "s", "stopReason": "end_turn"}}
    print(json.dumps({{"jsonrpc": "2.0", "id": request["id"], "result": result}}), flush=True)
"""


def _seconds(machine: harness.Machine, jobs: int) -> float:
    project = machine.project(f"jobs-{jobs}")
    stages = (
        f"### Stage {number}: Part {number}\n**After:** none\n**Verify:** `test -f stage-{number}.txt`\n"
        for number in range(1, STAGES + 1)
    )
    (project / ".memory-bank" / "plans" / "wide.md").write_text("\n".join(stages))
    author = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid"]
    machine.run(["git", "add", "--all"], project)
    machine.run(["git", *author, "commit", "--quiet", "-m", "Start"], project)
    agent = shlex.join([sys.executable, "-I", "-S", "-c", _AGENT])
    run = machine.mb(project, "run", "wide", "--unattended", "--json", "--jobs", str(jobs), "--agent-command", agent)
    merged = machine.run(["git", "diff", "--name-only", "main", "mb/run/wide"], project).output.split()
    if json.loads(run.output)["status"] != "done" or len(merged) != STAGES:
        raise RuntimeError(f"the run did not merge every stage: {run.output}")
    print(f"--jobs {jobs}: {run.seconds:.1f} s", flush=True)
    return run.seconds


def main() -> None:
    verdict = harness.Verdict()
    with harness.machine() as machine:
        serial, parallel = _seconds(machine, 1), _seconds(machine, STAGES)
    verdict.at_most(f"time at --jobs {STAGES}, as a share of that at --jobs 1", parallel / serial, 0.25)
    verdict.exit()


if __name__ == "__main__":
    main()
