"""What the page shows, as JSON: a list for each view in `script/views.js`."""

import os
from collections.abc import Callable

from memory_bank import text
from memory_bank.bank.model import Bank
from memory_bank.brief import compose
from memory_bank.capture import recent
from memory_bank.errors import MemoryBankError
from memory_bank.guard import policy
from memory_bank.ops import check
from memory_bank.search.vocabulary import BASE_FORMS
from memory_bank.text import dates
from memory_bank.view import chats, knowledge, limits, texts, work
from memory_bank.view.failures import Failures
from memory_bank.view.texts import Row


def gather(bank: Bank) -> Row:
    report = check.check(bank)
    problems = [str(finding) for finding in report.findings if finding.state == "conflict"]
    stale = [finding for finding in (*report.findings, *report.warnings) if finding.state != "conflict"]
    by_view = {"brief": _brief(bank), **_history(bank, problems)}
    readers: dict[str, Callable[[], Row]] = {
        "notes": lambda: knowledge.note_list(bank, stale, problems),
        "pages": lambda: knowledge.page_list(bank, stale, problems),
        "instructions": lambda: knowledge.instruction_list(bank, problems),
        "tasks": lambda: work.task_list(bank),
        "ideas": lambda: work.idea_list(bank),
        "adrs": lambda: work.adr_list(bank),
        "log": lambda: work.log_list(bank, problems),
        "guard": lambda: work.guard_list(bank),
    }
    for name, read in readers.items():
        try:
            by_view[name] = read()
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
            by_view[name] = limits.held([])
    return {
        "project": os.path.basename(bank.project),
        "folder": bank.project,
        "branch": bank.branch,
        "made": dates.minute(),
        "lists": by_view,
        "baseForms": BASE_FORMS,
        "problems": [texts.line(problem) for problem in dict.fromkeys(problems)],
    }


def _brief(bank: Bank) -> Row:
    brief = compose.compose(bank, warnings=policy.broken_file_warnings(bank))
    row = {"id": "", "title": "The brief", "body": {"text": brief}, "bytes": text.size(brief), "budget": compose.BUDGET}
    return limits.held([row])


def _history(bank: Bank, problems: list[str]) -> dict[str, Row]:
    """Chats, files and failures, from one pass over the records."""
    failures = Failures(bank, problems)
    outlines = []
    for source, chat in chats.read_all(bank, problems):
        still_failing = recent.failures_of(bank, chat)
        failures.take(chat, still_failing)
        outlines.append(chats.outline(source, chat, is_failing=bool(still_failing)))
    return chats.with_files(bank, outlines, problems) | {"failures": failures.held()}
