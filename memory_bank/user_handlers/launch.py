"""Running handler files side by side, under one time limit. `run` is the parent's side, and `main` the child's.

A child reports as it goes, a JSON object a line, so that a crash loses no reply.
"""

import faulthandler
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import types
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypedDict

from memory_bank import places
from memory_bank.events import Event, Reply
from memory_bank.hosts.base import mapping

SECONDS = 5  # hosts give the whole hook ten
SHOW_PRINTS = "MB_SHOW_PRINTS"


_ORPHAN_SECONDS = 8  # the hook stops us sooner, unless the host has killed the hook


class Result:
    """What came of running one handler file."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.events: list[str] | None = None  # those that it has handlers for; None if it did not load
        self.replies: list[Reply] = []
        self.faults: list[str] = []


class Message(TypedDict, total=False):
    """One line of the report. Each has one of these keys."""

    events: list[str]  # the file has loaded, and has handlers for these
    running: str  # the handler that starts now; empty when all have finished
    reply: list[str]  # context, decision and reason
    fault: str  # what went wrong, worded to follow the file's path


def run(paths: Iterable[str], events: Sequence[Event] = ()) -> list[Result]:
    """Run each file's handlers for these events. With no events, only load it."""
    request = pickle.dumps(events)
    folder = next(filter(os.path.isdir, events[0].roots), None) if events else None
    results = [Result(path) for path in paths]
    threads = [threading.Thread(target=_supervise, args=(result, request, folder)) for result in results]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return results


def main(path: str) -> None:
    """Run one handler file in the child process, and report on stdout."""
    events = pickle.load(sys.stdin.buffer)
    # The pipe moves to a descriptor that children do not inherit, and whatever is printed goes to stderr.
    channel = open(os.dup(1), "w", buffering=1)  # noqa: SIM115
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    faulthandler.dump_traceback_later(_ORPHAN_SECONDS, exit=True)
    for message in _run_file(path, events):
        channel.write(json.dumps(message) + "\n")
    channel.write('{"running": ""}\n')
    sys.stderr.flush()
    os._exit(0)  # without waiting for threads that a handler left


def _supervise(result: Result, request: bytes, folder: str | None) -> None:
    """Run one file's child to its end or to the time limit, and fill in the result."""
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
        places.python_command(__name__, path),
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
    """Fill in the result from lines of `Message`. Returns what was still running at the end, if anything."""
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


def _run_file(path: str, events: list[Event]) -> Iterator[Message]:
    try:
        handlers = _load(path)
    except (Exception, SystemExit) as error:
        yield _fault(path, error)
        return
    yield {"events": sorted({name for handler in handlers for name in handler.mb_events})}
    for event in events:
        for handler in handlers:
            if event.name in handler.mb_events:
                yield from _run_handler(path, handler, event)


def _run_handler(path: str, handler: Any, event: Event) -> Iterator[Message]:
    name = f"{getattr(handler, '__name__', 'handler')}()"
    yield {"running": name}
    try:
        reply = handler(event)
    except (Exception, SystemExit) as error:
        yield _fault(path, error)
        return
    if isinstance(reply, Reply) and _is_valid(reply):
        yield {"reply": [reply.context, reply.decision, reply.reason]}
    elif reply is not None:
        yield {"fault": f': {name} must return None or a Reply of strings, whose decision is "", "ask" or "deny"'}


def _load(path: str) -> list[Any]:
    """Run the file, and return the functions that it marked with `@on`."""
    module = types.ModuleType("mb_handlers")
    module.__file__ = path
    sys.modules["mb_handlers"] = module
    sys.path.append(os.path.dirname(path))
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec"), vars(module))
    return [value for value in vars(module).values() if isinstance(getattr(value, "mb_events", None), set)]


def _is_valid(reply: Reply) -> bool:
    return reply.decision in ("", "ask", "deny") and isinstance(reply.context, str) and isinstance(reply.reason, str)


def _fault(path: str, error: BaseException) -> Message:
    detail = " ".join(str(error).split())
    line = _line_of(error, path)
    place = f", line {line}" if line else ""
    return {"fault": f"{place}: {type(error).__name__}: {detail}"}


def _line_of(error: BaseException, path: str) -> int | None:
    """Return the innermost line of the handler file that the error passed through."""
    line = error.lineno if isinstance(error, SyntaxError) else None
    traceback = error.__traceback__
    while traceback:
        if traceback.tb_frame.f_code.co_filename == path:
            line = traceback.tb_lineno
        traceback = traceback.tb_next
    return line
