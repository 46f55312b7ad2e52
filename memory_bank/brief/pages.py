"""The part of the brief that comes from the bank's curated pages: status, tasks, roadmap and decisions."""

import os
import time
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

from memory_bank import files, git, text
from memory_bank.bank import item_lists, union_merge
from memory_bank.bank.model import Bank
from memory_bank.brief import page_parts
from memory_bank.brief.budget import Section
from memory_bank.brief.page_parts import MOST_LINES, Topic
from memory_bank.errors import MemoryBankError
from memory_bank.text import dates, markdown

_UNSET = ("", "—", "-", "–", "none", "n/a", "tbd", "...")
_ROO_TEMPLATE_ENTRY = "Log of updates made."
_LOGS_OF_LESSONS = ("lessons.md", "decisionLog.md")  # they hold nothing else, so a bare sentence is one

_RowsByFile = dict[str, list[str]]
_Chooser = Callable[[list[markdown.Section]], list[markdown.Section]]

OLD_DAYS = 30
OLD_COMMITS = 50
_MOST_COMMITS = 300  # beyond them, an age is a lower bound
_DAY_SECONDS = 24 * 60 * 60
_YEAR_2000 = 946_684_800  # archives and build tools give files such dates as 1970 and 1980


class _Commit(NamedTuple):
    time: int
    is_merge: bool
    changed: list[str]  # the bank's files, from the repository's root


class Pages:
    """Reads each file once, and gives each of its parts to one section of the brief."""

    def __init__(self, bank: Bank, problems: list[str]) -> None:
        self._bank = bank
        self._problems = problems
        self.ages = PageAges(bank)
        self._parsed: dict[str, list[markdown.Section]] = {}
        self._is_cut = False  # whether the section being gathered has left lines out
        self._has_label = False  # whether it has given a part's title, which later lines would seem to stand under
        self._taken: set[tuple[str, int]] = set()  # by file and line number

    def open_tasks(self) -> Section:
        names = self._bank.layout.tasks
        found: _RowsByFile = {name: [] for name in names}
        total = 0
        for item in item_lists.tasks({name: self._parts(name) for name in names}):
            self._taken.update((copy.file, copy.line) for copy in item.copies if not self._is_status_news(copy))
            if item.state == "done":
                continue
            total += 1
            rows = found[item.copies[0].file]
            if len(rows) < MOST_LINES * 2:
                rows.append(_task_line(item))
        if total:
            heading = f"Open tasks: {total}"
        else:  # a checklist without boxes, or a bank that keeps its tasks as "next steps"
            heading = "Open tasks"
            choose = partial(page_parts.listed_tasks, is_adopted=self._bank.has_foreign_pages)
            found = self._gather(names, choose, each=14)
        return self._section("tasks", heading, found, share=17, line_bytes=170)

    def _is_status_news(self, task: item_lists.TaskLine) -> bool:
        """Return True for a line such as `✅ Payments are live` on a status page, which is news and no task."""
        status_pages = self._bank.layout.status
        if task.box != "✅" or task.file not in status_pages:
            return False
        topic = page_parts.topic_of(task.group)
        return topic == "focus" or (task.file == status_pages[0] and topic != "next")

    def roadmap(self) -> Section:
        choose = _topic_chooser("next") if self._bank.has_foreign_pages else _topic_chooser("focus", "next", "")
        found = self._gather(self._bank.layout.roadmap, choose, each=3)
        return self._section("roadmap", "Roadmap", found, share=10, line_bytes=200)

    def status(self) -> Section:
        main, *others = self._bank.layout.status
        found = self._gather([main], _topic_chooser("focus", "dated", "issue", "next", ""), each=4)
        if len(found[main]) < 8:
            found |= self._gather(others, _topic_chooser("focus", "issue", ""), each=3)
        return self._section("status", "Status", found, share=15, line_bytes=320)

    def decisions(self) -> dict[str, list[str]]:
        """Return each file's decisions and lessons, the latest first."""
        return {name: self._decisions_of(name) for name in self._bank.layout.decisions}

    def cited(self, names: Iterable[str]) -> str:
        """List these pages for a heading, each old one with its age. A name that ends in a slash is a folder."""
        citations = []
        for name in names:
            if name.endswith("/"):
                citations.append(name)
            elif age := self.ages.label(name):
                citations.append(f"{self._file_name(name)}: {age}")
            else:
                citations.append(self._file_name(name))
        return ", ".join(citations)

    def _file_name(self, name: str) -> str:
        return os.path.basename(self._bank.file(name))

    def _decisions_of(self, name: str) -> list[str]:
        items = []
        parts = self._parts(name)
        parents = {title for part in parts for title in part.parents}
        for part in page_parts.with_decisions(name, parts):
            self._take(name, part)
            # Prose above subheadings, or above the title, only introduces what follows.
            is_introduction = part.title in parents or (not part.level and len(parts) > 1)
            found = _decisions_in(part, with_prose=name in _LOGS_OF_LESSONS and not is_introduction)
            items += [item for item in found if "[superseded" not in item.lower()]
        dated = dates.newest_first(items, lambda item: item[:200])
        if not self._bank.has_foreign_pages:  # our own files grow at the end
            items.reverse()
        ordered = list(dict.fromkeys([*dated, *items]))
        return [f"- {item}" for item in ordered[:MOST_LINES]]

    def _parts(self, name: str) -> list[markdown.Section]:
        if name not in self._parsed:
            self._parsed[name] = self._read(name)
        return self._parsed[name]

    def _read(self, name: str) -> list[markdown.Section]:
        try:
            content = self._bank.read(name, self._problems)
        except (MemoryBankError, OSError) as error:
            self._problems.append(str(error))
            return []
        if name == item_lists.BACKLOG_FILE:
            content = _decision_records(content)
        elif union_merge.REVISION_PREFIX in content:
            content = item_lists.deduplicate_tasks(name, content)
        return _current_parts(self._bank, content)

    def _take(self, name: str, part: markdown.Section) -> None:
        self._taken.update((name, line.number) for line in part.lines)

    def _section(self, name: str, heading: str, found: _RowsByFile, *, share: int, line_bytes: int) -> Section:
        shown = [file for file, rows in found.items() if rows]
        lines = [row for file in shown for row in found[file]]
        sources = ", ".join(map(self._file_name, shown))
        heading = f"{heading} ({self.cited(shown)})"
        section = Section(name, heading, lines, share, sources, line_bytes, has_more=self._is_cut)
        self._is_cut = False
        self._has_label = False
        return section

    def _gather(self, names: Iterable[str], choose: _Chooser, *, each: int) -> _RowsByFile:
        """Return `each` lines of every chosen part, by file. Only when parts are few does one of them get more."""
        return {name: self._page_rows(name, choose(self._parts(name)), each) for name in names}

    def _page_rows(self, name: str, chosen: list[markdown.Section], each: int) -> list[str]:
        filled = [part for part in chosen if part.lines]
        are_few = len(filled) < 3
        if filled and are_few:
            each = max(each, MOST_LINES // len(filled))
        rows: list[str] = []
        for part in filled:
            if len(rows) >= MOST_LINES:
                self._is_cut = True
                break
            rows += self._part_rows(name, part, each, is_one_of_few=are_few)
        for part in chosen:
            if not part.lines and dates.find(part.title):  # the heading is the news
                rows.append(f"- {markdown.plain(part.title)}")
        return rows

    def _part_rows(self, name: str, part: markdown.Section, most: int, *, is_one_of_few: bool) -> list[str]:
        lines = self._untaken_lines(name, part, most + 1)
        self._take(name, part)
        # Paragraphs are long, so fewer of them are shown than of bullets.
        if not is_one_of_few and text.size("".join(lines[:most])) > 600:
            most = 1 if dates.find(part.title) else 2
        if len(lines) > most:
            self._is_cut = True
        if lines and (part.level > 1 or self._has_label):
            self._has_label = True
            title = text.clip(markdown.plain(part.title), 120).rstrip(":") or self._file_name(name)
            return [f"{title}:", *lines[:most]]
        return lines[:most]

    def _untaken_lines(self, name: str, part: markdown.Section, most: int) -> list[str]:
        lines = [line.text for line in part.lines if (name, line.number) not in self._taken]
        dated = dates.newest_first(lines, lambda line: line[:36])
        if len(dated) > 3:  # a running log, which may grow at either end
            dated_lines = set(dated)
            undated = [line for line in lines if line not in dated_lines]
            lines = undated[:4] + dated
        return [_display_line(line) for line in islice(filter(_has_content, lines), most)]


class PageAges:
    """How long each page has gone unchanged. Git is asked once for all of them.

    A clone dates every file now, so a page that is as it was committed goes by its last commit. Any other goes by its
    file's time.
    """

    def __init__(self, bank: Bank) -> None:
        self._bank = bank

    def label(self, name: str) -> str:
        """Return words such as `unchanged for 183 days and 41 commits`, or nothing for a page that is not old."""
        repository = self._bank.repository
        try:
            path = self._bank.file(name)
            by_file = _age_label(os.path.getmtime(path))
            if repository is None or not files.is_within(path, repository.root):
                return by_file
            by_history = self._label_from_git(repository, path)
        except (MemoryBankError, OSError):  # whoever reads the page reports it
            return ""
        if by_history in (None, by_file) or f" {files.relative(path, repository.root)}\0" in self._status:
            return by_file
        return by_history or ""

    def _label_from_git(self, repository: git.Repository, path: str) -> str | None:
        """Return the label of a page as it was last committed, or None if it never was."""
        relative = files.relative(path, repository.root)
        history = self._history
        count = next((count for count, commit in enumerate(history) if relative in commit.changed), None)
        # The oldest commit of a shallow clone seems to add every file.
        may_be_older = count is None or (count == len(history) - 1 and repository.is_shallow)
        if count is None:
            if len(history) <= _MOST_COMMITS or not repository.may_track(path):
                return None
            count = _MOST_COMMITS
        has_merges = any(commit.is_merge for commit in history[:count])
        return _age_label(history[count].time, count, may_be_older=may_be_older, has_merges=has_merges)

    @cached_property
    def _history(self) -> list[_Commit]:
        """List the latest commits, newest first, also those that leave the bank alone."""
        options = ("--sparse", "--full-history", "-c", "--name-only", "--no-renames", "--format=%x00%ct %P")
        commits = []
        for entry in self._ask("log", f"-{_MOST_COMMITS + 1}", *options).split("\0")[1:]:
            header, *changed = entry.split("\n")
            stamp, *parents = header.split()
            commits.append(_Commit(int(stamp), len(parents) > 1, changed))
        return commits

    @cached_property
    def _status(self) -> str:
        return self._ask("status", "--porcelain", "-z", "--untracked-files=no", "--no-renames")

    def _ask(self, *arguments: str) -> str:
        assert self._bank.repository
        return self._bank.repository.ask(*arguments, "--", self._bank.path)


def every_task(bank: Bank) -> list[item_lists.Task]:
    """Return the tasks for `mb task list`, closed ones too. The open ones are those that the brief tells.

    Where no box is open, the bullets under "Next steps" and the like are tasks.
    """
    parts = {name: _current_parts(bank, bank.read(name)) for name in bank.layout.tasks}
    found = item_lists.tasks(parts, with_bullets=True)
    listed: set[tuple[str, int]] = set()
    if not any(task.copies[0].box and task.state not in item_lists.CLOSED_TASK_STATES for task in found):
        listed = _listed_lines(parts, is_adopted=bank.has_foreign_pages)
    return [task for task in found if _is_task(task, listed)]


def _current_parts(bank: Bank, content: str) -> list[markdown.Section]:
    """Return a page's sections, without a template, a former text or what is left of finished work."""
    parts = _before_legacy(markdown.sections(content))
    if bank.has_foreign_pages and _is_template(parts):
        return []
    return page_parts.without_finished_work([page_parts.without_footer(part) for part in parts])


def _topic_chooser(*wanted: Topic) -> _Chooser:
    return partial(page_parts.ranked_by_topic, wanted=wanted)


def _decision_records(content: str) -> str:
    """Return only the decision records of the backlog."""
    if "ADR-" not in content:
        return ""
    records = [block for block in content.split("\n### ") if block.startswith("ADR-")]
    return item_lists.deduplicate_backlog("".join("\n### " + record.partition("\n## ")[0] for record in records))


def _before_legacy(parts: list[markdown.Section]) -> list[markdown.Section]:
    """Drop the page's former text, which skill-memory-bank's migration keeps at its end."""
    for index, part in enumerate(parts):
        if part.title.startswith("Legacy content"):
            return parts[:index]
    return parts


def _is_template(parts: list[markdown.Section]) -> bool:
    return any(part.level == 1 and "template" in part.title.lower() for part in parts)


def _has_content(row: str) -> bool:
    """Return False for a template's prompt, an unset field or a table's rule."""
    line = markdown.plain(row)
    is_in_italics = len(line) > 1 and line[0] == line[-1] and line[0] in "_*"
    if is_in_italics or not any(map(str.isalnum, line)):
        return False
    is_field = line.count(":") == 1 and "**" in row and not markdown.is_item(row)
    if is_field:
        line = line.partition(":")[2]
    return line.strip(" .").lower() not in _UNSET


def _display_line(row: str) -> str:
    line = markdown.plain(row)
    if not markdown.is_item(row):
        return line
    if markdown.indent_of(row) > 1:
        return f"  - {line}"
    return f"- {line}"


def _task_line(task: item_lists.Task) -> str:
    bullet = "  -" if task.copies[0].is_nested else "-"
    if task.state == "open":
        return f"{bullet} {task.text}"
    return f"{bullet} ({task.state}) {task.text}"


def _decisions_in(part: markdown.Section, *, with_prose: bool) -> list[str]:
    """Return the top bullets of a list of decisions, or the title and gist of a part that is one decision.

    A dated entry is a decision of its own, wherever it was appended.
    """
    lines = [line.text for line in part.lines if _has_content(line.text)]
    if part.level < 3 and not dates.find(part.title):
        if with_prose:
            return _entries_and_sentences(part)
        return [markdown.plain(line) for line in lines if _is_entry(line)]
    entries = [markdown.plain(line) for line in lines if _is_dated_entry(line)]
    own_lines = [line for line in lines if not _is_dated_entry(line)]
    title = markdown.plain(part.title)
    if own_lines:
        return [f"{title} — {_gist(own_lines)}", *entries]
    if entries:
        return [f"{entry} ({title})" for entry in entries]
    return [title]


def _entries_and_sentences(part: markdown.Section) -> list[str]:
    """Return a part's entries and bare sentences, apart from those that introduce the list."""
    rows = page_parts.join_wrapped_lines([line for line in part.lines if _has_content(line.text)])
    start = next((index for index, row in enumerate(rows) if _is_entry(row)), None)
    if start is not None:
        rows = rows[start:]
    elif rows and part.level < 2 and page_parts.describes_page(rows[0]):
        rows = rows[1:]
    found = []
    for row in rows:
        if _is_entry(row):
            found.append(markdown.plain(row))
        elif page_parts.is_statement(row) and not row.endswith(_ROO_TEMPLATE_ENTRY):
            # A sentence may make no sense without its heading.
            heading = f" ({markdown.plain(part.title)})" if part.level > 1 else ""
            found.append(markdown.plain(row) + heading)
    return found


def _is_entry(row: str) -> bool:
    return _is_top_bullet(row) or _is_dated_entry(row)


def _is_top_bullet(row: str) -> bool:
    return markdown.is_item(row) and markdown.indent_of(row) < 2


def _is_dated_entry(row: str) -> bool:
    """Return True for a line such as `[2026-03-09 09:30] - text`, with or without a bullet."""
    line = markdown.plain(row).lstrip("[(`_*")
    first_word = line.partition(" ")[0]
    may_start_with_date = line[:1].isdigit() or dates.month_number(first_word.rstrip("."))
    if not may_start_with_date or markdown.indent_of(row) > 1 or not dates.find(line[:20]):
        return False
    has_text = any(map(str.isalpha, line[len(first_word) :]))
    return has_text and not line.endswith(_ROO_TEMPLATE_ENTRY)


def _gist(lines: list[str]) -> str:
    for line in map(markdown.plain, lines):
        if line.lower().startswith(("lesson:", "decision:")):
            return line
    return markdown.plain(lines[0])


def _listed_lines(parts: dict[str, list[markdown.Section]], *, is_adopted: bool) -> set[tuple[str, int]]:
    found: set[tuple[str, int]] = set()
    for name, sections in parts.items():
        for part in page_parts.listed_tasks(sections, is_adopted=is_adopted):
            found.update((name, line.number) for line in part.lines if _has_content(line.text))
    return found


def _is_task(item: item_lists.Task, listed: set[tuple[str, int]]) -> bool:
    if item.copies[0].box or item.state in item_lists.CLOSED_TASK_STATES:
        return True
    return any((copy.file, copy.line) in listed for copy in item.copies)


def _age_label(changed: float, commits: int = 0, *, may_be_older: bool = False, has_merges: bool = False) -> str:
    days = 0
    if changed > _YEAR_2000:
        days = int(time.time() - changed) // _DAY_SECONDS
    if days < OLD_DAYS and commits < OLD_COMMITS:
        return ""
    amounts = []
    if days > 0:
        amounts.append(_amount(days, "day", is_least=may_be_older))
    if commits:
        amounts.append(_amount(commits, "commit", is_least=may_be_older or has_merges))
    return f"unchanged for {' and '.join(amounts)}"


def _amount(number: int, noun: str, *, is_least: bool) -> str:
    if is_least:
        return f"at least {text.count(number, noun)}"
    return text.count(number, noun)
