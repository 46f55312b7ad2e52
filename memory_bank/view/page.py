"""Building the page from its assets and the bank's data, and writing it to a safe place."""

import base64
import hashlib
import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from string import Template

from memory_bank import files, git, text
from memory_bank.bank.model import Bank
from memory_bank.brief import compose
from memory_bank.errors import MemoryBankError
from memory_bank.guard import policy
from memory_bank.ops import catch_up, check, forget, status
from memory_bank.search.vocabulary import BASE_FORMS
from memory_bank.text import dates
from memory_bank.view import lists
from memory_bank.view.lists import FailureList, Row

_FOLDER = Path(__file__).parent
# The files of `script/`, in the order in which they are joined.
_SCRIPTS = (
    "dom",
    "routing",
    "place",
    "texts",
    "query",
    "search",
    "lists",
    "chat",
    "details",
    "knowledge",
    "brief",
    "views",
    "theme",
    "keyboard",
    "main",
)


def write(bank: Bank, output: str | None) -> str:
    """Write the page and return its path.

    It holds private chats, so only the user may read it, and it never replaces a tracked file.
    """
    path = os.path.abspath(output) if output else _default_path(bank)
    if not os.path.isdir(os.path.dirname(path)):
        raise MemoryBankError(f"there is no folder {os.path.dirname(path)}; create it first")
    if output:
        _require_replaceable(path, output)
    catch_up.if_possible(bank)
    files.write_atomic(path, render(bank), mode=files.PRIVATE_FILE)
    return path


def render(bank: Bank) -> str:
    """Return the whole page as HTML."""
    script = _joined_script()
    return Template(_read_asset("page.html")).substitute(
        style=_read_asset("page.css"),
        script=script,
        # The policy lets this one script run, and nothing load.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=json.dumps(page_data(bank), separators=(",", ":")).replace("<", "\\u003c"),
    )


def page_data(bank: Bank) -> Row:
    """Return all that the page shows. A list that cannot be read is empty, and its error is among the problems."""
    report = check.check(bank)
    problems = [str(finding) for finding in report.findings if finding.state == "conflict"]
    stale = [finding for finding in (*report.findings, *report.warnings) if finding.state != "conflict"]
    by_view = {"brief": _brief_list(bank), **_history_lists(bank, problems)}
    readers: dict[str, Callable[[], Row]] = {
        "notes": lambda: lists.note_list(bank, stale, problems),
        "pages": lambda: lists.page_list(bank, stale, problems),
        "instructions": lambda: lists.instruction_list(bank, problems),
        "tasks": lambda: lists.task_list(bank),
        "ideas": lambda: lists.idea_list(bank),
        "adrs": lambda: lists.adr_list(bank),
        "log": lambda: lists.log_list(bank, problems),
        "guard": lambda: lists.guard_list(bank),
    }
    for name, read in readers.items():
        try:
            by_view[name] = read()
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
            by_view[name] = lists.make_list([])
    return {
        "project": os.path.basename(bank.project),
        "folder": bank.project,
        "bankFolder": files.relative(bank.path, bank.project),
        "branch": bank.branch,
        "made": dates.minute(),
        "lists": by_view,
        "leftToDo": lists.left_to_do(bank, problems),
        "baseForms": BASE_FORMS,
        "problems": [lists.redacted_line(problem) for problem in dict.fromkeys(problems)],
    }


def _brief_list(bank: Bank) -> Row:
    brief = status.next_brief(bank, policy.broken_file_warnings(bank))
    row = {"id": "", "title": "The brief", "body": {"text": brief}, "bytes": text.size(brief), "budget": compose.BUDGET}
    return lists.make_list([row])


def _history_lists(bank: Bank, problems: list[str]) -> dict[str, Row]:
    """Return the lists of chats, files and failures."""
    failures = FailureList(bank, problems)
    outlines = lists.outline_chats(bank, failures, problems)
    return lists.chat_and_file_lists(bank, outlines, problems) | {"failures": failures.as_list()}


def _read_asset(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")


def _joined_script() -> str:
    parts = [_read_asset(f"script/{name}.js") for name in _SCRIPTS]
    return "\n".join(['"use strict";', *parts])


def _default_path(bank: Bank) -> str:
    if not bank.awaits_init and os.access(bank.private, os.W_OK):
        return bank.private_file(forget.VIEW_FILE)
    return os.path.join(tempfile.mkdtemp(prefix="mb-"), "view.html")


def _require_replaceable(path: str, as_typed: str) -> None:
    real = os.path.realpath(path)
    repository = git.find(os.path.dirname(real))
    if repository and git.run(repository.root, "--literal-pathspecs", "ls-files", "--", real).data:
        raise MemoryBankError(f"git tracks {as_typed}, and the page holds private chats; choose another file")
    has_content = os.path.isfile(path) and os.path.getsize(path) > 0
    if has_content and not path.lower().endswith((".html", ".htm")):
        raise MemoryBankError(f"{as_typed} exists and is no web page, so it is not replaced; choose another file")
