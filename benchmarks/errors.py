"""Whether a later chat is told of a fix: real tools fail twice, in other folders and at other times, via the hooks."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from benchmarks import harness
from memory_bank.failures import cures

_PYTEST = f"{sys.executable} -m pytest -p no:cacheprovider"
_PIP = f"{sys.executable} -m pip install --disable-pip-version-check --no-index --target out"
_COMMIT = "git add -A && git commit -qm x"
_TESTS = (
    "assert 1 + 1 == 3",
    "assert 2 + 2 == 5",
    "assert 'spam' in 'eggs'",
    "{}['user']",
    "{}['token']",
    "open(tmp_path / 'config.json')",
    "open(tmp_path / 'users.csv')",
    "assert object() is None",
    "import os; raise RuntimeError(f'worker pid {os.getpid()} died')",
    "import datetime; raise TimeoutError(f'no answer by {datetime.datetime.now()}')",
    "import socket; socket.create_connection(('127.0.0.1', PORT))",
    "import missing_module",
    "print('noise\\n' * 400); int('x')",
    "import tempfile, os; os.rmdir(tempfile.mkdtemp() + '/cache')",
)
_SCRIPTS = (
    "require('left-pad')",
    "require('./config')",
    "null.length",
    "undefined.map",
    "run()",
    "require('assert').strictEqual(1, 2)",
    "require('assert').strictEqual(3, 4)",
    "JSON.parse('{')",
    "require('net').connect(PORT, '127.0.0.1')",
    "require('fs').readFileSync(require('fs').mkdtempSync(require('os').tmpdir() + '/a-') + '/key.pem')",
    "throw new Error(`process ${process.pid} gave up at ${new Date().toISOString()}`)",
    "let x = (",
)
_PROGRAMS = (
    "int main() { return total; }",
    "int main() { return count; }",
    "int main() { return 0 }",
    "#include <nowhere.h>",
    "#include <elsewhere.h>",
    "int sum(); int main() { return sum(); }",
    "int mean(); int main() { return mean(); }",
    "struct a { int x; }; int main() { struct a v; return v.y; }",
    "int f(int a) { return a; } int main() { return f(); }",
)
_REQUIREMENTS = ("leftpad", "rightpad==2", "a b c", "-r more.txt", "./vendor/pkg", "./gone-1-py3-none-any.whl")


class Case(NamedTuple):
    """A command that fails in a new repository that holds one file."""

    command: str
    file: str = "a"
    content: str = ""
    preparation: str = ""


CASES = [
    *(Case(_PYTEST, "test_it.py", f"def test_it(tmp_path):\n    {body}\n") for body in _TESTS),
    *(Case('node "$PWD/app.js"', "app.js", body) for body in _SCRIPTS),
    *(Case('gcc "$PWD/app.c"', "app.c", body) for body in _PROGRAMS),
    *(Case(f"{_PIP} -r needs.txt", "needs.txt", body) for body in _REQUIREMENTS),
    Case("git switch release"),
    Case("git switch develop"),
    Case("git push"),
    Case("git add missing.txt"),
    Case('git clone "$PWD/absent" copy'),
    Case("git add a", preparation="touch .git/index.lock"),
    Case("git tag v1", preparation=f"{_COMMIT}; git tag v1"),
    Case(
        "git merge b",
        preparation=f"{_COMMIT}; git switch -c b; echo 1 >a; {_COMMIT}; git switch -; echo 2 >a; {_COMMIT}",
    ),
    Case('git push "$PWD/r" main', preparation=f"{_COMMIT}; git clone --bare . r; git commit --amend -m y"),
]


def _fail(machine: harness.Machine, folder: Path, case: Case, shift: int) -> str:
    """What the command prints, with its file's text moved down by `shift` lines."""
    command, name, content, preparation = case
    folder.mkdir(parents=True)
    with socket.socket() as closed, tempfile.TemporaryDirectory() as temporary:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        (folder / name).write_text("\n" * shift + content.replace("PORT", str(closed.getsockname()[1])) + "\n")
        env = machine.env | {"PATH": os.environ["PATH"], "TMPDIR": temporary}
        subprocess.run(f"git init -qb main; {preparation}", shell=True, cwd=folder, env=env, capture_output=True)
        result = subprocess.run(f"{command} 2>&1", shell=True, cwd=folder, env=env, capture_output=True, text=True)
    shutil.rmtree(folder)
    if not result.returncode:
        raise RuntimeError(f"{case} did not fail")
    return result.stdout


def _told(machine: harness.Machine, project: Path, command: str, output: str, chat: str = "") -> str:
    call = {"tool_name": "Shell", "tool_input": {"command": command}, "error_message": output}
    answer = machine.fire("postToolUseFailure", project, chat or harness.new_id(), **call).output
    return str(json.loads(answer).get("additional_context", ""))


def _record_fix(machine: harness.Machine, project: Path, command: str, output: str, edited: str) -> None:
    """A chat in which the command fails, a file is edited, and the command passes."""
    chat = harness.new_id()
    call = {"tool_name": "Shell", "tool_input": {"command": command}}
    _told(machine, project, command, output, chat)
    machine.fire("afterFileEdit", project, chat, file_path=str(project / edited))
    machine.fire("postToolUse", project, chat, **call, tool_output='{"output": "ok", "exitCode": 0}')
    machine.fire("stop", project, chat)


def main() -> None:
    verdict = harness.Verdict()
    with harness.machine() as machine:
        project = machine.project("shop")
        machine.commit(project)
        other = machine.root / "a-much-longer-folder" / "worktree"
        machine.run(["git", "worktree", "add", "--quiet", str(other)], project)
        firsts = [_fail(machine, project / "try", case, 0) for case in CASES]
        time.sleep(1.1)
        seconds = [_fail(machine, other / "try", case, 17) for case in CASES]
        repeats = wrong = 0
        for number, (case, first, second) in enumerate(zip(CASES, firsts, seconds, strict=True)):
            # Asked before its own fix is known, while those of all earlier errors are.
            if "met this same error" in _told(machine, other, case.command, second):
                wrong += 1
            _record_fix(machine, project, case.command, first, f"fix{number}.txt")
            if f"edited fix{number}.txt" in _told(machine, other, case.command, second):
                repeats += 1
            else:
                print(f"missed: {case.command.split()[-1]} {case.content[-50:]!r}")
        machine.require_no_hook_errors()
    pairs = list(combinations((set(cures.error_signature(output)) for output in firsts), 2))
    print(f"{len(CASES)} errors; {sum(a == b for a, b in pairs)} of their {len(pairs)} pairs share a signature")
    verdict.at_least("repeats that were told their fix", 100 * repeats / len(CASES), 90, "%")
    verdict.at_most("new errors that were told another's fix", 100 * wrong / len(CASES), 2, "%")
    verdict.exit()


if __name__ == "__main__":
    main()
