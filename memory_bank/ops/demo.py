"""`mb demo`: two chats through the installed hooks, and what the second was told."""

from collections.abc import Iterator

from memory_bank.ops import rehearsal


def play() -> Iterator[tuple[str, str]]:
    """Pairs of a caption and what the hooks said."""
    with rehearsal.stage() as stage:
        stage.write(".memory-bank/roadmap.md", "# Roadmap\n\n## Current focus\n\nBilling that is right to the cent.\n")
        stage.mb("task", "add", "Round credit notes the same way")
        stage.new_chat()
        stage.fire("sessionStart")
        stage.fire("beforeSubmitPrompt", prompt="Invoice totals are off by a cent. Fix the rounding.")
        stage.edit("billing/totals.py", "def total(lines):\n    return sum(lines).quantize(CENT)\n")
        stage.shell("pytest -q", error="FAILED tests/test_refunds.py::test_partial_refund\n1 failed, 13 passed")
        stage.answer("Totals now round half to even. Partial refunds still use floats, so one test fails.")
        yield "Chat 1 fixes a rounding bug and leaves a test failing. Nobody saves anything, and it never ends.", ""
        stage.new_chat()
        yield "Chat 2 opens, and is told:", stage.fire("sessionStart")
