"""The live table of a run, its warnings, and questions to the user. All of it goes to stderr."""

import asyncio
import threading
from collections.abc import Sequence
from contextlib import suppress

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from memory_bank import text
from memory_bank.run.job import Job, Run
from memory_bank.text import redaction

_COLOURS = {
    "done": "green",
    "partial": "yellow",
    "answered": "green",
    "failed": "red",
    "conflict": "red",
    "blocked": "yellow",
}


def shown(content: str) -> str:
    """Text from a plan or an agent, with no secret and nothing that steers a terminal."""
    return redaction.redact("".join(map(_visible, text.printable(content))))


def _visible(char: str) -> str:
    if char.isprintable() or char in "\n\t\u200d":
        return char
    return "\ufffd"


class Terminal:
    def __init__(self) -> None:
        self.runs: Sequence[Run] = ()
        self.warnings: list[str] = []
        self._console = Console(stderr=True, highlight=False, markup=False, emoji=False)
        self._is_live = self._console.is_terminal and not self._console.is_dumb_terminal
        self._live: Live | None = None
        self._asking = asyncio.Lock()
        self._answer: asyncio.Future[bytes] | None = None
        self._held: list[str] | None = None  # lines that wait while a question is on the screen

    def __enter__(self) -> "Terminal":
        self._show_table()
        return self

    def __exit__(self, *_: object) -> None:
        self._hide_table()

    def _show_table(self) -> None:
        if self._is_live:
            self._live = Live(console=self._console, get_renderable=self._table, transient=True, redirect_stdout=False)
            self._live.start()

    def _hide_table(self) -> None:
        if self._live:
            with suppress(OSError):  # the terminal has been closed
                self._live.stop()
            self._live = None

    def _table(self) -> Table:
        table = Table("Stage", "Status", "Time", "Now", box=None, pad_edge=False)
        for run in self.runs:
            for job in run.jobs:
                self._add_row(table, job)
        return table

    def _add_row(self, table: Table, job: Job) -> None:
        name = job.stage.name
        if len(self.runs) > 1:
            name = f"{job.run.plan.name[-24:]} {name}"
        activity = job.activity or job.state.problem
        table.add_row(
            Text(text.one_line(shown(name), 50)),
            Text(job.state.status, style=_COLOURS.get(job.state.status, "")),
            f"{job.seconds:.0f} s" if job.started else "",
            Text(text.one_line(shown(activity[:500]), 60)),
        )

    def _say(self, line: str) -> None:
        if self._held is None:
            self._console.print(shown(line), soft_wrap=True)
        else:
            self._held.append(line)

    def warn(self, message: str) -> None:
        if shown(message) not in self.warnings:
            self.warnings.append(shown(message))
            self._say(f"Warning: {message}")

    def on_change(self, job: Job) -> None:
        if job.state.status == "working" and job.state.problem:
            self._say(f"{job.label}: working again, since {job.state.problem}")
        elif not self._is_live:
            self._say(f"{job.label}: {job.state.status}")

    async def ask(self, question: str) -> str:
        """One question at a time. Where there is no input, the answer is empty."""
        async with self._asking:
            self._hide_table()
            self._console.print(shown(question), end=" ", soft_wrap=True)
            self._held = []
            try:
                if self._answer is None or self._answer.done():  # what was typed for a withdrawn question is dropped
                    self._answer = _read_line()
                line = await asyncio.shield(self._answer)
            finally:
                self._print_held_lines()
                self._show_table()
            if not line:
                self.warn("there is no input, so requests are denied; use --unattended, or allow them in the policy")
            return line.decode(errors="replace").strip().lower()

    def _print_held_lines(self) -> None:
        held = self._held or []
        self._held = None
        if not self._is_live:
            self._say("")  # no terminal echoed the answer, so the question's line is still open
        for line in held:
            self._say(line)


def _read_line() -> "asyncio.Future[bytes]":
    """A daemon thread, unbuffered, so that Ctrl-C need not wait for an answer."""
    loop = asyncio.get_running_loop()
    answer: asyncio.Future[bytes] = loop.create_future()

    def read() -> None:
        line = b""
        with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as stdin:
            line = stdin.readline()
        with suppress(RuntimeError):  # the run is over
            loop.call_soon_threadsafe(answer.set_result, line)

    threading.Thread(target=read, daemon=True).start()
    return answer
