"""`mb demo`: two chats through the installed hooks, and what the second was told."""

from collections.abc import Iterator

from memory_bank.diagnose import stand_in

_ANCHOR = "billing/totals.py::total"
_WISH = "Always open pull requests as drafts."
_REFUSED = "psql: error: connection to server at localhost, port {port} failed: Connection refused"


def play() -> Iterator[tuple[str, str]]:
    """Pairs of a caption and what the hooks said."""
    with stand_in.playing() as host:
        host.write(".memory-bank/roadmap.md", "# Roadmap\n\n## Current focus\n\nBilling that is right to the cent.\n")
        host.mb("task", "add", "Round credit notes the same way")
        host.write("billing/totals.py", "def total(lines):\n    return round(sum(lines), 2)\n")
        host.mb("note", "Totals are floats", "--body", "Compare them with a tolerance.", "--file", _ANCHOR)
        host.new_chat()
        host.fire("sessionStart")
        host.fire("beforeSubmitPrompt", prompt="Invoice totals are off by a cent. Fix the rounding.")
        host.edit("billing/totals.py", "def total(lines):\n    return sum(lines).quantize(CENT)\n")
        host.shell("make db", error=_REFUSED.format(port=54012))
        host.shell("docker compose up -d postgres")
        host.shell("make db")
        host.shell("pytest -q", error="FAILED tests/test_refunds.py::test_partial_refund\n1 failed, 13 passed")
        host.fire("beforeSubmitPrompt", prompt=_WISH)
        host.mb("remember", "Open PRs with --draft", "--said", _WISH)
        host.answer("Totals round half to even. Postgres had to be started. Refunds use floats, so one test fails.")
        yield "Chat 1 fixes a rounding bug and leaves a test failing. Nobody sums it up, and it never ends.", ""
        yield f'On the way the user says "{_WISH}" The agent saves that with `mb remember`.', ""
        host.new_chat()
        yield "Chat 2 opens, and is told:", host.fire("sessionStart")
        yield "It reads a file whose note the fix has outdated:", host.read("billing/totals.py")
        yield "It meets an error that chat 1 got past:", host.shell("make db", error=_REFUSED.format(port=49877))
