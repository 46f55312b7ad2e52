"""Running handler files side by side, under one time limit."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress

from memory_bank import places
from memory_bank.events import Event, Reply
from memory_bank.hosts.payloads import mapping

SECONDS = 5  # hosts give the whole hook ten
SHOW_PRINTS = "MB_SHOW_PRINTS"


class Result:
    """What came of running one handler file."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.events: list[str] | None = None  # those that it has handlers for; None if it did not load
        self.replies: list[Reply] = []
        self.faults: list[str] = []


def run(paths: Iterable[str], events: Sequence[Event] = ()) -> list[Result]:
    """Run each file's handlers for these events. With no events, only load it."""
    request = pickle.dumps(events)
    folder = next(filter(os.path.isdir, events[0].roots), None) if events else None
    results = [Result(path) for path in paths]
    threads = [threading.Thread(target=_run_file, args=(result, request, folder)) for result in results]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return results


def _run_file(result: Result, request: bytes, folder: str | None) -> None:
    try:
        process = _start(result.path, folder)
    except OSError as error:
        result.faults.append(f"{result.path} could not be started: {error}")
        return
    try:
        output, _ = process.communicate(request, timeout=SECONDS)
        ending = f"ended its process (exit code {process.returncode}); return instead"
    except subprocess.TimeoutExpired as expired:
        _kill(process)
        output = expired.output or b""
        ending = f"was stopped after {SECONDS} s; start slow work in the background"
    unfinished = _read_report(result, output)
    if unfinished:
        result.faults.append(f"{result.path}: {unfinished} {ending}")


def _start(path: str, folder: str | None) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        places.python_command("memory_bank.user_handlers.child", path),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=None if os.environ.get(SHOW_PRINTS) else subprocess.DEVNULL,
        cwd=folder,
        start_new_session=True,
    )


def _kill(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _read_report(result: Result, output: bytes) -> str:
    """Fill in the result from lines of `child.Message`. Returns what was still running at the end, if anything."""
    running = "loading"
    for line in output.decode(errors="replace").split("\n"):
        message = mapping(line)
        if "events" in message:
            result.events = message["events"]
        if "running" in message:
            running = message["running"]
        if "reply" in message:
            result.replies.append(Reply(*message["reply"]))
        if "fault" in message:
            result.faults.append(f"{result.path}{message['fault']}")
    return running
