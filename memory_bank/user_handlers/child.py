"""The process that runs one handler file. It reports as it goes, a JSON object a line, so a crash loses no reply."""

import faulthandler
import json
import os
import pickle
import sys
import types
from collections.abc import Iterator
from typing import Any, TypedDict

from memory_bank.events import Event, Reply

_ORPHAN_SECONDS = 8  # the hook stops us sooner, unless the host has killed the hook


class Message(TypedDict, total=False):
    """One line of the report. Each has one of these keys."""

    events: list[str]  # the file has loaded, and has handlers for these
    running: str  # the handler that starts now; empty when all have finished
    reply: list[str]  # context, decision and reason
    fault: str  # what went wrong, worded to follow the file's path


def main(path: str) -> None:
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
    """The innermost line of the handler file that the error passed through."""
    line = error.lineno if isinstance(error, SyntaxError) else None
    traceback = error.__traceback__
    while traceback:
        if traceback.tb_frame.f_code.co_filename == path:
            line = traceback.tb_lineno
        traceback = traceback.tb_next
    return line
