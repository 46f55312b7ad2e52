"""The process that runs one handler file. It reports as it goes, a JSON object a line, so a crash loses no reply."""

import faulthandler
import json
import os
import sys
import types
from collections.abc import Iterator
from typing import Any

from memory_bank.events import Event, Reply, ToolCall

_ORPHAN_SECONDS = 8  # the hook stops us sooner, unless the host has killed the hook


def main(path: str) -> None:
    events = [_event(row) for row in json.load(sys.stdin)]
    # The pipe moves to a descriptor that children do not inherit, and whatever is printed goes to stderr.
    channel = open(os.dup(1), "w", buffering=1)  # noqa: SIM115
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    faulthandler.dump_traceback_later(_ORPHAN_SECONDS, exit=True)
    for message in _run(path, events):
        channel.write(json.dumps(message) + "\n")
    channel.write('{"running": ""}\n')
    sys.stderr.flush()
    os._exit(0)  # without waiting for threads that a handler left


def _event(row: list[Any]) -> Event:
    event, tool = Event(*row), row[Event._fields.index("tool")]
    call = ToolCall(*tool) if tool else None
    return event._replace(roots=tuple(event.roots), tool=call and call._replace(paths=tuple(call.paths)))


def _run(path: str, events: list[Event]) -> Iterator[dict[str, object]]:
    try:
        handlers = _load(path)
    except (Exception, SystemExit) as error:
        yield _fault(path, error)
        return
    yield {"events": sorted({name for handler in handlers for name in handler.mb_events})}
    for event, handler in ((event, each) for event in events for each in handlers if event.name in each.mb_events):
        name = f"{getattr(handler, '__name__', 'handler')}()"
        yield {"running": name}
        try:
            reply = handler(event)
        except (Exception, SystemExit) as error:
            yield _fault(path, error)
            continue
        if _is_valid(reply):
            yield {"reply": reply}
        elif reply is not None:
            yield {"fault": f': {name} must return None or a Reply of strings, whose decision is "", "ask" or "deny"'}


def _load(path: str) -> list[Any]:
    module = sys.modules["mb_handlers"] = types.ModuleType("mb_handlers")
    module.__file__ = path
    sys.path.append(os.path.dirname(path))
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec"), vars(module))
    return [value for value in vars(module).values() if isinstance(getattr(value, "mb_events", None), set)]


def _is_valid(reply: object) -> bool:
    if not isinstance(reply, Reply):
        return False
    return reply.decision in ("", "ask", "deny") and all(isinstance(field, str) for field in reply)


def _fault(path: str, error: BaseException) -> dict[str, object]:
    line, frame = error.lineno if isinstance(error, SyntaxError) else None, error.__traceback__
    while frame:
        line, frame = frame.tb_lineno if frame.tb_frame.f_code.co_filename == path else line, frame.tb_next
    return {"fault": f"{f', line {line}' if line else ''}: {type(error).__name__}: {' '.join(str(error).split())}"}
