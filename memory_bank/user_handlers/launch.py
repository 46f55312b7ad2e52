"""Running handler files side by side, under one time limit."""

import json
import os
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
_START = "import sys; sys.path[:] = sys.argv[2:]; from memory_bank.user_handlers import child; child.main(sys.argv[1])"


class Result:
    def __init__(self, path: str) -> None:
        self.path = path
        self.events: list[str] | None = None  # those that it has handlers for; None if it did not load
        self.replies: list[Reply] = []
        self.faults: list[str] = []


def run(paths: Iterable[str], events: Sequence[Event] = ()) -> list[Result]:
    """With no events, this only loads each file."""
    request = json.dumps(events, default=dict).encode()
    folder = next((root for event in events for root in event.roots if os.path.isdir(root)), None)
    results = [Result(path) for path in paths]
    threads = [threading.Thread(target=_run_file, args=(result, request, folder)) for result in results]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return results


def _run_file(result: Result, request: bytes, folder: str | None) -> None:
    # Never the working folder: a project must not be able to supply a module.
    search_path = [os.path.dirname(places.PACKAGE), *filter(os.path.isabs, sys.path)]
    try:
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-B", "-X", "utf8", "-c", _START, result.path, *search_path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if os.environ.get(SHOW_PRINTS) else subprocess.DEVNULL,
            cwd=folder,
            start_new_session=True,
        )
    except OSError as error:
        result.faults.append(f"{result.path} could not be started: {error}")
        return
    try:
        output = process.communicate(request, timeout=SECONDS)[0]
        ending = f"ended its process (exit code {process.returncode}); return instead"
    except subprocess.TimeoutExpired as late:
        with suppress(ProcessLookupError):
            process.kill() if sys.platform == "win32" else os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        output, ending = late.output or b"", f"was stopped after {SECONDS} s; start slow work in the background"
    _read(result, output, ending)


def _read(result: Result, output: bytes, ending: str) -> None:
    running = "loading"
    for message in map(mapping, output.decode(errors="replace").split("\n")):
        result.events = message.get("events", result.events)
        running = message.get("running", running)
        if "reply" in message:
            result.replies.append(Reply(*message["reply"]))
        if "fault" in message:
            result.faults.append(f"{result.path}{message['fault']}")
    if running:
        result.faults.append(f"{result.path}: {running} {ending}")
