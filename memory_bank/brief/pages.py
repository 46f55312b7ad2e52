"""The part of the brief that comes from the bank's curated pages: status, tasks, roadmap and decisions."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice, takewhile

from memory_bank import text
from memory_bank.bank import tasks
from memory_bank.bank.model import Bank
from memory_bank.brief import topics
from memory_bank.brief.budget import Section
from memory_bank.errors import MemoryBankError
from memory_bank.text import dates, markdown

_UNSET = ("", "—", "-", "–", "none", "n/a", "tbd", "...")
_MOST_LINES = 40


class Pages:
    """Reads each file once, and gives each of its parts to one section of the brief."""

    def __init__(self, bank: Bank, problems: list[str]) -> None:
        self._bank, self._problems = bank, problems
        self._parsed: dict[str, list[markdown.Section]] = {}
        self._is_cut = False
        self._taken: set[tuple[str, int]] = set()

    def _parts(self, name: str) -> list[markdown.Section]:
        if name not in self._parsed:
            try:
                content = self._bank.read(name, self._problems)
                is_wanted = name != "backlog.md" or "ADR-" in content
                self._parsed[name] = markdown.sections(_decision_records(content, name) if is_wanted else "")
            except (MemoryBankError, OSError) as error:
                self._problems.append(str(error))
                self._parsed[name] = []
            self._parsed[name] = _before_legacy(self._parsed[name])
            if any("template" in part.title.lower() for part in self._parsed[name] if part.level == 1):
                self._parsed[name] = [] if self._bank.is_adopted else self._parsed[name]
        return self._parsed[name]

    def _section(self, name: str, heading: str, found: dict[str, list[str]], share: int) -> Section:
        sources = ", ".join(os.path.basename(self._bank.file(file)) for file, lines in found.items() if lines)
        lines = [line for lines in found.values() for line in lines]
        has_more, self._is_cut = self._is_cut, False
        return Section(name, f"{heading} ({sources})", lines, share, sources, has_more=has_more)

    def open_tasks(self) -> Section:
        found: dict[str, list[str]] = {}
        total = 0
        for name in self._bank.layout.tasks:
            every = tasks.parse(name, self._parts(name))
            self._taken.update((name, task.line) for task in every)
            waiting = [task for task in every if task.state != "done"]
            total += len(waiting)
            found[name] = [_task_line(task) for task in waiting[: _MOST_LINES * 2]]
        if not total:  # a checklist without boxes, or a bank that keeps its tasks as "next steps"
            found = self._gather(self._bank.layout.tasks, partial(_listed_tasks, is_adopted=self._bank.is_adopted), 14)
        return self._section("tasks", f"Open tasks: {total}" if total else "Open tasks", found, 17)._replace(
            line_bytes=170
        )

    def roadmap(self) -> Section:
        wanted = ("next",) if self._bank.is_adopted else ("focus", "next", "")
        found = self._gather(self._bank.layout.roadmap, partial(_ranked, wanted=wanted), 3)
        return self._section("roadmap", "Roadmap", found, 10)._replace(line_bytes=200)

    def status(self) -> Section:
        names = self._bank.layout.status
        found = self._gather(names[:1], partial(_ranked, wanted=("focus", "dated", "issue", "next", "")), 4)
        if sum(map(len, found.values())) < 8:
            found |= self._gather(names[1:], partial(_ranked, wanted=("focus", "issue", "")), 3)
        return self._section("status", "Status", found, 15)._replace(line_bytes=320)

    def decisions(self) -> dict[str, list[str]]:
        """For each file, its decisions and lessons, the latest first."""
        found = {}
        for name in self._bank.layout.decisions:
            parts = [part for part in self._parts(name) if not _is_past(part)]
            if name == "agreements.md":
                parts = [part for part in parts if "question" not in part.title.lower()]
            elif name not in ("lessons.md", "backlog.md", "decisionLog.md"):
                parts = [part for part in parts if topics.of(part.title) == "decision"]
            self._taken.update((name, line.number) for part in parts for line in part.lines)
            items = [item for part in parts for item in _decisions_in(part) if "[superseded" not in item.lower()]
            dated = dates.newest_first(items, lambda item: item[:200])
            ordered = dict.fromkeys([*dated, *(items if self._bank.is_adopted else reversed(items))])
            found[name] = [f"- {item}" for item in ordered][:_MOST_LINES]
        return found

    def _gather(
        self, names: Iterable[str], choose: Callable[[list[markdown.Section]], list[markdown.Section]], each: int
    ) -> dict[str, list[str]]:
        """`each` lines of every chosen part. Only when parts are few does one of them get more."""
        found: dict[str, list[str]] = {}
        for name in names:
            chosen = choose(self._parts(name))
            filled = [part for part in chosen if part.lines]
            rows: list[str] = []
            for part in filled:
                if len(rows) >= _MOST_LINES:
                    self._is_cut = True
                    break
                most = max(each, _MOST_LINES // len(filled) if len(filled) < 3 else 0)
                lines = self._lines(name, part, most + 1)
                # Paragraphs are long, so fewer of them are shown than of bullets.
                if len(filled) > 2 and text.size("".join(lines[:most])) > 600:
                    most = 1 if dates.find(part.title) else 2
                if lines and part.level > 1:
                    rows.append(f"{text.clip(markdown.plain(part.title), 120).rstrip(':')}:")
                rows += lines[:most]
                self._is_cut |= len(lines) > most
                self._taken.update((name, line.number) for line in part.lines)
            rows += [f"- {markdown.plain(part.title)}" for part in chosen if not part.lines and dates.find(part.title)]
            found[name] = rows
        return found

    def _lines(self, name: str, part: markdown.Section, most: int) -> list[str]:
        lines = [line.text for line in part.lines if (name, line.number) not in self._taken]
        dated = dates.newest_first(lines, lambda line: line[:36])
        if len(dated) > 3:  # a running log, which may grow at either end
            is_dated = set(dated)
            lines = [line for line in lines if line not in is_dated][:4] + dated
        return [_shown(line) for line in islice(filter(_says_something, lines), most)]


def _decision_records(content: str, name: str) -> str:
    """Of the backlog, only the decision records belong in a brief."""
    if name != "backlog.md":
        return content
    blocks = (block for block in content.split("\n### ") if block.startswith("ADR-"))
    return "".join("\n### " + block.partition("\n## ")[0] for block in blocks)


def _before_legacy(parts: list[markdown.Section]) -> list[markdown.Section]:
    """skill-memory-bank's migration keeps a page's whole former text at its end, "current focus" and all."""
    return list(takewhile(lambda part: not part.title.startswith("Legacy content"), parts))


def _is_past(part: markdown.Section) -> bool:
    titles = (*part.parents[1:], part.title) if part.level > 1 else ()
    return any(topics.of(title) == "past" and not dates.find(title[:32]) and len(title) < 70 for title in titles)


def _ranked(parts: list[markdown.Section], wanted: Sequence[str]) -> list[markdown.Section]:
    """The parts on the wanted topics, in that order. "" stands for any other heading."""
    dated = dates.newest_first([part for part in parts if part.level > 1], lambda part: part.title)
    is_dated, newest = {part.number for part in dated}, iter(dated[:_MOST_LINES])
    # The dated parts keep their places on the page, but trade them so that the newest comes first.
    ordered = [next(newest, None) if part.number in is_dated else part for part in parts]
    ranked: dict[str, tuple[float, int, markdown.Section]] = {}
    for part in filter(None, ordered):
        is_opening = part.level < 2 and any(":" in line.text[:40] for line in part.lines)
        topic = topics.of(part.title) if part.level > 1 else "focus" if is_opening else ""
        if part.number in is_dated and topic not in ("focus", "next"):
            topic = "dated" if "dated" in wanted else ""
        if topic in wanted and not _is_past(part):
            # The newest dated part leads: it may well have overtaken a standing "current phase".
            rank = -1 if is_opening else -0.5 if topic == "dated" and part is dated[0] else wanted.index(topic)
            # Of "Current focus (June)" and "Current focus (May)", one is not current.
            is_series = part.number in is_dated and topic == "focus"
            ranked.setdefault(
                part.title.partition("(")[0] if is_series else f"{part.level} {part.number}", (rank, len(ranked), part)
            )
    return [part for _, _, part in sorted(ranked.values())]


def _listed_tasks(parts: list[markdown.Section], *, is_adopted: bool) -> list[markdown.Section]:
    chosen = _ranked(parts, ("next",)) if is_adopted else [part for part in parts if not _is_past(part)]
    return [part._replace(lines=[line for line in part.lines if markdown.is_item(line.text)]) for part in chosen]


def _says_something(row: str) -> bool:
    """Not a template's prompt, an unset field or a table's rule."""
    line = markdown.plain(row)
    is_aside = len(line) > 1 and line[0] == line[-1] and line[0] in "_*"
    value = line.partition(":")[2] if line.count(":") == 1 and "**" in row and not markdown.is_item(row) else line
    return not is_aside and value.strip(" .").lower() not in _UNSET and any(map(str.isalnum, line))


def _shown(row: str) -> str:
    bullet = ("  - " if markdown.indent_of(row) > 1 else "- ") if markdown.is_item(row) else ""
    return bullet + markdown.plain(row)


def _task_line(task: tasks.Task) -> str:
    return f"{'  ' if task.is_nested else ''}- {'' if task.state == 'open' else f'({task.state}) '}{task.text}"


def _decisions_in(part: markdown.Section) -> list[str]:
    lines = [line.text for line in part.lines if _says_something(line.text)]
    if part.level < 3 and not dates.find(part.title):
        return [markdown.plain(line) for line in lines if markdown.is_item(line) and markdown.indent_of(line) < 2]
    body = [markdown.plain(line) for line in lines]
    gist = next((line for line in body if line.lower().startswith(("lesson:", "decision:"))), "".join(body[:1]))
    return [markdown.plain(part.title) + (f" — {gist}" if gist else "")]
