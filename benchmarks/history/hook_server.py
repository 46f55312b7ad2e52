"""Runs installed hook entrypoints in forked children, on a given clock: the same code as a real hook, minus start-up.

Reads a JSON request a line, and answers each with the hook's output as a JSON string. It is run by the hooks' own
interpreter, with `-I -S`, so it may import only the standard library.
"""

import contextlib
import json
import os
import re
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import IO, NamedTuple, NoReturn


class Request(NamedTuple):
    argv: list[str]
    env: dict[str, str]
    cwd: str
    now: float
    stdin: str


class Loaded(NamedTuple):
    """What a child had to import and compile. The server loads it too, so that later children inherit it."""

    path: list[str]
    modules: list[str]
    patterns: list[tuple[str, int]]


class Clock:
    now = 0.0

    def seconds(self) -> float:
        return self.now

    def nanoseconds(self) -> int:
        return int(self.now * 1e9)


def _compiled_patterns() -> list[tuple[str, int]]:
    cache = vars(re)["_cache"]
    return [(pattern, flags) for _type, pattern, flags in cache if isinstance(pattern, str)]


def _run_hook(request: Request, report: IO[bytes]) -> NoReturn:
    known_modules = set(sys.modules)
    known_patterns = set(_compiled_patterns())
    real_exit = os._exit

    def report_and_exit(status: int) -> NoReturn:
        sys.stdout.flush()
        # Hooks load one stemmer without its package, so importing it by name would not give the same module.
        modules = [name for name in sys.modules if name not in known_modules and not name.startswith("snowball")]
        patterns = [pattern for pattern in _compiled_patterns() if pattern not in known_patterns]
        os.write(report.fileno(), json.dumps(Loaded(sys.path, modules, patterns)).encode())
        real_exit(status)

    os._exit = report_and_exit  # which is how hooks leave
    os.chdir(request.cwd)
    sys.argv = request.argv
    script = request.argv[0]
    try:
        code = compile(Path(script).read_text(), script, "exec")
        exec(code, {"__name__": "__main__", "__file__": script})
    except SystemExit:
        pass
    except BaseException:
        traceback.print_exc()
    report_and_exit(0)


def _preload(loaded: Loaded) -> None:
    sys.path[:0] = [folder for folder in dict.fromkeys(loaded.path) if folder not in sys.path]
    for name in loaded.modules:
        with contextlib.suppress(ImportError):
            __import__(name)
    for pattern, flags in loaded.patterns:
        re.compile(pattern, flags)


def _answer(request: Request) -> str:
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as report:
        stdin.write(request.stdin.encode())
        stdin.seek(0)
        child = os.fork()
        if child == 0:
            os.dup2(stdin.fileno(), 0)
            os.dup2(stdout.fileno(), 1)
            sys.stdin = os.fdopen(0)  # the old one may have requests in its buffer
            _run_hook(request, report)
        os.waitpid(child, 0)
        report.seek(0)
        if loaded := report.read():
            _preload(Loaded(*json.loads(loaded)))
        stdout.seek(0)
        return stdout.read().decode(errors="replace")


def main() -> None:
    clock = Clock()
    time.time = clock.seconds
    time.time_ns = clock.nanoseconds
    os.fsync = lambda fd: None  # a scratch bank need not survive a power cut
    for line in sys.stdin:
        request = Request(*json.loads(line))
        clock.now = request.now
        os.environ.update(request.env)
        print(json.dumps(_answer(request)), flush=True)


if __name__ == "__main__":
    main()
