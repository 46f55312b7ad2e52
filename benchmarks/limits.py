"""How quickly input past each size limit is refused under a memory cap, and how redaction's time grows."""

import json
import shlex
import time
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import Machine, Verdict
from memory_bank.text import redaction

CAP_MEGABYTES = 400
HUGE = 2 * 1024**3
AWKWARD = (
    "<private>",
    "`<private>",
    "</private>",
    "password=",
    "PASSWORD=a b ",
    "kind: Secret\ndata:\n a: b\n",
    'kind: Secret "data": {',
    "a,password\n",
    "password for:\n",
    "pplx-",
    "curl -b 'a=",
    "password: a ",
    "token",
    "a://b:",
    "://",
    "eyJaaaaaaaaa",
    "sk-",
    "-----BEGIN PRIVATE KEY-----",
    "Bearer ",
    "mysql ",
    "curl -u ",
    "A",
    "1",
    " ",
    'secret="',
    "_key=a(",
    "M-",
    "SG.aaaaaaaaaaaaaaaa",
    "DB_PASSWORD_",
    "password ",
    "password is to ",
    "password:\n",
    "password=a1b2c3 ",
    'password="a',
    '{"name": "API_TOKEN", ',
    'getenv("DB_PW", ',
    "<password>",
    "<password> ",
    "パスワードは",
    "пароль от ",
    "--token ",
    "://a@b:",
    "docker login -p",
    "echo a | --password-stdin ",
    "zip -P ",
)


def refusal_seconds(machine: Machine, project: Path, command: str, expected: str) -> float:
    capped = f"ulimit -v {CAP_MEGABYTES * 1024}; cd {shlex.quote(str(project))}; ({command}) 2>&1; true"
    run = machine.shell(capped)
    if expected not in run.output:
        raise RuntimeError(f"no clear refusal from `{command}`: {run.output[-500:]}")
    return run.seconds


def refusals(machine: Machine, verdict: Verdict) -> None:
    project, mb = machine.project("shop"), shlex.join(machine.mb_command)
    huge, hook = machine.root / "huge", machine.hook_command("beforeSubmitPrompt")
    with huge.open("wb") as file:
        file.truncate(HUGE)
    # Filling the page cache can take a virtual machine seconds, whoever reads.
    machine.shell(f"cat {huge} > /dev/null")
    (machine.root / "deep").write_text("[" * 1_000_000)
    logged = "cat ~/.local/state/memory-bank/errors.jsonl"
    record = project / ".git/memory-bank/sessions/big1.md"
    record.parent.mkdir()
    cases = {
        "a 2 GiB payload": (f"{hook} < {huge}; {logged}", "over the limit of 64 MiB"),
        "a payload nested a million deep": (f"{hook} < {machine.root}/deep; {logged}", "not JSON"),
        "a 2 GiB bank file": (f"ln -f {huge} .memory-bank/status.md; {mb} context", "over the limit of 32 MiB"),
        "a 2 GiB session record": (f"ln {huge} {record}; {mb} show big1; rm {record}", "over the limit of 256 MiB"),
        "a 2 GiB note on stdin": (f"{mb} note Big --body - < {huge}", "over the limit"),
        "a 2 GiB line in an import": (f"{mb} import --from jsonl {huge}", "over 32 MiB"),
    }
    for name, (command, expected) in cases.items():
        verdict.at_most(
            f"refusing {name}, in {CAP_MEGABYTES} MB", refusal_seconds(machine, project, command, expected), 5, " s"
        )


def redaction_seconds(piece: str, size: int) -> float:
    text = piece * (size // len(piece))
    timings = []
    for _ in range(3):
        start = time.process_time()
        redaction.redact(text)
        timings.append(time.process_time() - start)
    return min(timings)


def main() -> None:
    verdict = Verdict()
    with harness.machine() as machine:
        refusals(machine, verdict)
    seconds = {}
    growth = {}
    for piece in AWKWARD:
        for_a_tenth = redaction_seconds(piece, 100_000)
        seconds[piece] = redaction_seconds(piece, 1_000_000)
        growth[piece] = seconds[piece] / for_a_tenth
    steepest = max(AWKWARD, key=lambda piece: growth[piece])
    slowest = max(AWKWARD, key=lambda piece: seconds[piece])
    print(f"{len(AWKWARD)} awkward inputs; slowest {json.dumps(slowest)}, {seconds[slowest]:.2f} s a megabyte")
    verdict.at_most(f"redacting ten times the text ({json.dumps(steepest)})", growth[steepest], 20, "x")
    verdict.exit()


if __name__ == "__main__":
    main()
