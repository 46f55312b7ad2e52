"""`mb demo`: two chats through the installed hooks, and what the second was told."""

from collections.abc import Iterator

from memory_bank.diagnose import stand_in

_ANCHOR = "billing/totals.py::total"
_REFUSED = "psql: error: connection to server at localhost, port {port} failed: Connection refused"


def play() -> Iterator[tuple[str, str]]:
    """Pairs of a caption and what the hooks said."""
    with stand_in.stage() as stage:
        stage.write(".memory-bank/roadmap.md", "# Roadmap\n\n## Current focus\n\nBilling that is right to the cent.\n")
        stage.mb("task", "add", "Round credit notes the same way")
        stage.write("billing/totals.py", "def total(lines):\n    return round(sum(lines), 2)\n")
        stage.mb("note", "Totals are floats", "--body", "Compare them with a tolerance.", "--file", _ANCHOR)
        stage.new_chat()
        stage.fire("sessionStart")
        stage.fire("beforeSubmitPrompt", prompt="Invoice totals are off by a cent. Fix the rounding.")
        stage.edit("billing/totals.py", "def total(lines):\n    return sum(lines).quantize(CENT)\n")
        stage.shell("make db", error=_REFUSED.format(port=54012))
        stage.shell("docker compose up -d postgres")
        stage.shell("make db")
        stage.shell("pytest -q", error="FAILED tests/test_refunds.py::test_partial_refund\n1 failed, 13 passed")
        stage.answer("Totals round half to even. Postgres had to be started. Refunds use floats, so one test fails.")
        yield "Chat 1 fixes a rounding bug and leaves a test failing. Nobody saves anything, and it never ends.", ""
        stage.new_chat()
        yield "Chat 2 opens, and is told:", stage.fire("sessionStart")
        yield "It reads a file whose note the fix has outdated:", stage.read("billing/totals.py")
        yield "It meets an error that chat 1 got past:", stage.shell("make db", error=_REFUSED.format(port=49877))
