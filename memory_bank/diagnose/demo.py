"""`mb demo`: one chat learns a fact, and the next is spared its wrong step. The hooks are real; the model is not."""

import re
from collections.abc import Iterator

from memory_bank.diagnose import scripted_host

_ANCHOR = "billing/totals.py::total"
_TESTS = "pytest -q"
_START_DATABASE = "docker compose up -d postgres"
_REFUSED = "psycopg.OperationalError: connection to localhost, port 5432 failed: Connection refused"
_REFUNDS_FAIL = "FAILED tests/test_refunds.py::test_partial_refund\n1 failed, 13 passed"
_REQUEST = "Invoice totals are off by a cent. Fix the rounding."
_WISH = "Always open pull requests as drafts."
_ANSWER = f"""Totals round half to even. Refunds use floats, so one test fails.
For later chats: Tests need Postgres, so run `{_START_DATABASE}` first.
For later chats: Open PRs with `--draft` ("{_WISH}")
Left to do: move refunds off floats"""

Step = tuple[str, str]  # a caption, and what happened under it


def play() -> Iterator[Step]:
    """Play both chats in a temporary project."""
    with scripted_host.in_scratch_project() as host:
        yield "The hooks below are the installed ones. The model and its commands' results are scripted.", ""
        host.mb("task", "add", "Round credit notes the same way")
        host.write("billing/totals.py", "def total(lines):\n    return round(sum(lines), 2)\n")
        host.mb("note", "Totals are floats", "--body", "Compare them with a tolerance.", "--file", _ANCHOR)
        yield from _first_chat(host)
        yield from _second_chat(host)


def _first_chat(host: scripted_host.ScriptedHost) -> Iterator[Step]:
    host.new_chat()
    brief = host.fire("sessionStart")
    host.fire("beforeSubmitPrompt", prompt=f"{_REQUEST} {_WISH}")
    yield "Chat 1 is asked:", f"{_REQUEST} {_WISH}"
    host.edit("billing/totals.py", "def total(lines):\n    return sum(lines).quantize(CENT)\n")
    yield "It edits the code, and runs the tests:", _run_tests(host, brief, _REFUNDS_FAIL)
    host.answer(_ANSWER)
    yield "It answers. Nobody saves anything, and the chat never ends:", _ANSWER


def _second_chat(host: scripted_host.ScriptedHost) -> Iterator[Step]:
    host.new_chat()
    brief = host.fire("sessionStart")
    yield "Chat 2 opens, and is told:", brief
    yield "It reads a file whose note the fix has outdated, and is told:", host.read("billing/totals.py")
    host.edit("billing/refunds.py", "def refund(amount):\n    return amount.quantize(CENT)\n")
    yield "It fixes refunds, and runs the tests as its brief says:", _run_tests(host, brief, None)


def _run_tests(host: scripted_host.ScriptedHost, brief: str, failure: str | None) -> str:
    """Play the model, which is the same in both chats: it starts Postgres first only if its brief says to."""
    advice = re.findall(r"run `([^`]+)` first", brief)
    steps: list[tuple[str, str | None]] = [(command, None) for command in advice]
    if _START_DATABASE not in advice:
        steps += [(_TESTS, _REFUSED), (_START_DATABASE, None)]
    shown = []
    for command, error in [*steps, (_TESTS, failure)]:
        host.shell(command, error=error)
        shown += [f"$ {command}", *(f"  {line}" for line in (error or "ok").split("\n"))]
    return "\n".join(shown)
