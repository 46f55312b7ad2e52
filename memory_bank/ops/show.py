"""`mb show` and `mb edit`: finding one item by its id, to print it or to open it in the user's editor."""

import os
import re
import shlex
from typing import Literal, NamedTuple

from memory_bank import files, text
from memory_bank.bank import handovers, instruction_files, item_lists, notes, progress_log
from memory_bank.bank.model import Bank
from memory_bank.brief import pages
from memory_bank.chats import journal, outcomes, records
from memory_bank.chats.chat import STATE_KEY, Chat, relabel_commands
from memory_bank.errors import MemoryBankError
from memory_bank.facts import curating
from memory_bank.facts.store import Store
from memory_bank.failures import failing_checks
from memory_bank.ops import work_items
from memory_bank.stale import cache, verdicts
from memory_bank.text import markdown, redaction

_SHORTEST_PREFIX = 4
# These need a terminal, and take `+LINE`.
_TERMINAL_EDITORS = ("vi", "vim", "nvim", "view", "nano", "pico", "micro", "emacs", "joe", "kak", "ne", "mg", "editor")
_PLUS_LINE_EDITORS = (*_TERMINAL_EDITORS, "gvim", "mvim", "emacsclient", "gedit")
_GOTO_EDITORS = ("code", "code-insiders", "codium", "cursor", "windsurf")
_COLON_LINE_EDITORS = ("subl", "zed", "hx", "helix")
_LINE_FLAG_EDITORS = ("idea", "pycharm", "webstorm", "goland", "clion", "rider", "kate", "mate")


class Shown(NamedTuple):
    """The whole text of one item, and where it is kept."""

    id: str
    kind: Literal["chat", "note", "page", "handover", "instruction", "fact"]
    path: str
    text: str
    warning: str = ""
    line: int = 1  # where it starts in its file

    def __str__(self) -> str:
        if self.warning:
            return f"[{self.warning}]\n{self.text}"
        return self.text


class Location(NamedTuple):
    """The line at which to open an editor."""

    id: str
    path: str  # absolute
    line: int
    is_instruction: bool = False


def show(bank: Bank, identifier: str) -> Shown:
    """Return an item redacted, by any id that `mb recall`, the brief or a list gave."""
    shown = find(bank, identifier)
    return shown._replace(path=bank.cite(shown.path), text=redaction.redact(text.printable(shown.text)).strip())


def find(bank: Bank, identifier: str) -> Shown:
    """Return an item with its absolute path, and not yet redacted."""
    identifier = identifier.strip()
    name, line = _split_line(identifier)
    shown = (
        show_instruction(bank, identifier)
        or _find_handover(bank, name)
        or _find_page(bank, identifier, name, line)
        or _find_chat(bank, name)
        or _find_task(bank, identifier)
        or _find_backlog_item(bank, identifier)
        or _find_numbered(bank, identifier)
        or _find_note(bank, name)
    )
    if shown is None:
        raise MemoryBankError(f"nothing has the id {identifier[:200]!r}; `mb recall` shows ids")
    return shown


def show_instruction(bank: Bank | None, identifier: str) -> Shown | None:
    """Return the instruction or fact with this id, if there is one. A user-wide one needs no bank."""
    store = Store(bank)
    found = curating.find_by_id(store, identifier)
    if found is None:
        return None
    warning = "superseded" if store.successor(found) else curating.redacted(instruction_files.staleness(bank, found))
    return Shown(found.id, found.kind, store.cite(store.path_of(found)), curating.describe(found), warning)


def match_chat_key(keys: set[str], identifier: str) -> str | None:
    """Return the key that an id, or the start of one, stands for. Refuse a start that several share."""
    key = journal.chat_key(identifier)
    if key in keys:
        return key
    matches = sorted(each for each in keys if _is_prefix(identifier, each))
    if len(matches) > 1:
        examples = ", ".join(matches[:3])
        raise MemoryBankError(f"{len(matches)} chats start with {identifier!r}: {examples}; give more")
    return matches[0] if matches else None


def locate_instruction(bank: Bank | None, identifier: str) -> Location | None:
    """Return where an instruction or fact is written, if one has this id. A user-wide one needs no bank."""
    store = Store(bank)
    instruction = curating.find_by_id(store, identifier)
    if instruction is None:
        return None
    path = store.path_of(instruction)
    items = instruction_files.items(files.read_text(path))
    worded = [item for item in items if item.instruction(instruction.scope).text == instruction.text]
    same = [item for item in worded if item.instruction(instruction.scope).id == instruction.id] or worded
    line = same[0].text_rows[0] + 1 if same else 1
    return Location(instruction.id, path, line, is_instruction=True)


def locate_item(bank: Bank, identifier: str) -> Location:
    """Return where an item is written, by any id that `mb show` takes. Refuse chats and the log."""
    shown = find(bank, identifier)
    if shown.kind == "chat":
        raise MemoryBankError(f"{shown.id} is a chat, which is history; `mb show` reads it and `mb forget` erases it")
    is_log = os.path.basename(shown.path).lower() in (bank.layout.log, bank.layout.log_archive)
    if shown.path == progress_log.path(bank) or (is_log and os.path.dirname(shown.path) == bank.path):
        raise MemoryBankError("the log is append-only; add a correction with `mb log TEXT`")
    # The guard knows an instruction by its id, so no other name may lead to one.
    if instruction_files.is_instruction_path(shown.path, bank):
        raise MemoryBankError("that file holds instructions; give an id from `mb list instructions` or `mb list facts`")
    return Location(shown.id, shown.path, shown.line)


def user_editor() -> list[str]:
    """Return the user's editor and its arguments, or an empty list if they have not named one."""
    setting = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip()
    if os.path.isfile(setting):  # a path with spaces needs no quotes
        return [setting]
    try:
        return [word.strip('"') for word in shlex.split(setting, posix=os.name != "nt")]
    except ValueError as error:
        raise MemoryBankError(f"$VISUAL or $EDITOR cannot be read ({error}); correct it") from None


def needs_terminal(words: list[str]) -> bool:
    return _editor_name(words) in (*_TERMINAL_EDITORS, "hx", "helix", "ed")


def editor_command(words: list[str], place: Location) -> list[str]:
    """Return the command that opens the editor at a line.

    An editor that we do not know gets only the file, since it might take `+12` for another file.
    """
    name = _editor_name(words)
    if name in _PLUS_LINE_EDITORS:
        return [*words, f"+{place.line}", place.path]
    if name in _GOTO_EDITORS:
        return [*words, "--goto", f"{place.path}:{place.line}"]
    if name in _COLON_LINE_EDITORS:
        return [*words, f"{place.path}:{place.line}"]
    if name in _LINE_FLAG_EDITORS:
        return [*words, "--line", str(place.line), place.path]
    return [*words, place.path]


def _split_line(identifier: str) -> tuple[str, int | None]:
    """Split `status.md:12` into its file and line."""
    name, colon, line = identifier.rpartition(":")
    if colon and line.isdecimal() and name.lower().endswith(".md"):
        return name, int(line[:9])
    return identifier, None


def _find_page(bank: Bank, identifier: str, name: str, line: int | None) -> Shown | None:
    log = progress_log.path(bank)
    if name.lower() == bank.layout.log or name == bank.cite(log):  # it is history, so it is never stale
        return Shown(identifier, "page", log, _section_at(progress_log.read(bank), line))
    file = _name_in_bank(bank, name)
    if not file or file.startswith((f"{notes.FOLDER}/", f"{records.SHARED_FOLDER}/")):
        return None
    content = _section_at(item_lists.read_page(bank, file), line)
    if file.lower() == bank.layout.log:
        return Shown(identifier, "page", bank.file(file), content, line=line or 1)
    return _part_of_page(bank, identifier, file, content, line or 1)


def _part_of_page(bank: Bank, identifier: str, file: str, content: str, line: int) -> Shown:
    return Shown(identifier, "page", bank.file(file), content, verdicts.Freshness(bank).warning_for_text(content), line)


def _find_handover(bank: Bank, name: str) -> Shown | None:
    """Find a handover by its id or its path. It is history, so it is never stale."""
    file = _name_in_bank(bank, name) or _name_in_bank(bank, f"{handovers.FOLDER}/{name.removesuffix('.md')}.md")
    if not file or not handovers.is_handover(file):
        return None
    return Shown(notes.id_of(file), "handover", bank.file(file), bank.read(file))


def _find_note(bank: Bank, name: str) -> Shown | None:
    try:
        note = notes.find(bank, name)
    except notes.AmbiguousError:
        raise
    except MemoryBankError:
        return None
    warning = "superseded"
    if note.is_current(cache.superseded_ids(bank)):
        warning = verdicts.Freshness(bank).warning_for_note(note)
    return Shown(note.id, "note", bank.file(note.file), bank.read(note.file), warning)


def _name_in_bank(bank: Bank, name: str) -> str | None:
    """Return an existing Markdown file's name in the bank, given that name or its citation."""
    if not name.lower().endswith(".md") or not name.isprintable():
        return None
    name = name.removeprefix(bank.cite(bank.path) + "/")
    try:
        path = bank.file(name)
    except MemoryBankError:
        return None
    if not os.path.isfile(path):
        return None
    return os.path.relpath(path, bank.path).replace(os.sep, "/")


def _find_chat(bank: Bank, name: str) -> Shown | None:
    identifier = notes.id_of(name) if name.endswith(".md") else name
    return _find_private_chat(bank, identifier) or _find_shared_chat(bank, identifier)


def _find_private_chat(bank: Bank, identifier: str) -> Shown | None:
    key = match_chat_key({*records.keys(bank), *journal.pending_keys(bank)}, identifier)
    if key is None:
        return None
    chat = records.load_current(bank, key)
    return _show_chat(bank, chat, markdown.update_front_matter(chat.to_text(), {STATE_KEY: None}))


def _find_shared_chat(bank: Bank, identifier: str) -> Shown | None:
    for name in records.shared_files(bank):
        is_named = identifier == notes.id_of(name)
        # A shared record's name holds the first eight characters of its key.
        may_be_key = len(identifier) > 1 and identifier[:8] in name
        if not is_named and not may_be_key:
            continue
        chat = records.load_shared(bank, name)
        if is_named or identifier == chat.id or _is_prefix(identifier, chat.key):
            return _show_chat(bank, chat, bank.read(name))
    return None


def _is_prefix(identifier: str, key: str) -> bool:
    return len(identifier) >= _SHORTEST_PREFIX and key.startswith(identifier)


def _show_chat(bank: Bank, chat: Chat, record: str) -> Shown:
    """Return a chat's record with its commands judged afresh, since an earlier release asked for less evidence."""
    content = relabel_commands(redaction.strip_private(record), lambda entry: outcomes.judge(entry).verdict)
    # Quoted, the lines of a secret's name and of its value would no longer be seen to belong together.
    content = records.redacted_body(content)
    failures = [failure.line() for failure in failing_checks.failures_of(bank, chat)]
    return Shown(chat.key, "chat", chat.path, "\n".join([content, *failures]))


def _find_task(bank: Bank, identifier: str) -> Shown | None:
    task = work_items.task_with_id(pages.every_task(bank), identifier) if identifier.upper().startswith("T-") else None
    if task is None or task.name is None:
        return None
    copy = task.latest
    row = bank.read(copy.file).split("\n")[copy.line - 1]
    return _part_of_page(bank, task.id, copy.file, row.replace(task.name.number, task.id, 1), copy.line)


def _find_backlog_item(bank: Bank, identifier: str) -> Shown | None:
    backlog = bank.read(item_lists.BACKLOG_FILE) if identifier.upper().startswith(item_lists.BACKLOG_PREFIXES) else ""
    item = work_items.backlog_item_with_id(backlog, identifier)
    if item is None:
        return None
    content = item_lists.backlog_item_text(item, backlog)
    return _part_of_page(bank, item.id, item_lists.BACKLOG_FILE, content, item.latest.lines.start)


def _find_numbered(bank: Bank, identifier: str) -> Shown | None:
    """Find any other heading or bullet that starts with this number, such as a lesson or an agreement."""
    if not re.fullmatch(r"[A-Za-z]{1,3}-\d+", identifier):
        return None
    pattern = rf"""
        ^(?P<lead>
            \#+                         # "### ADR-004: Use Postgres"
          | [^\w\n]{{1,12}}(?:x\])?     # "- I-012 Cache it", "- [x] T-3 Ship it"
        )
        [ ]*{identifier}\b.*
    """
    for name in ("backlog.md", *bank.layout.decisions, *bank.layout.tasks, "research.md"):
        content = bank.read(name)
        match = re.search(pattern, content, re.IGNORECASE | re.MULTILINE | re.VERBOSE)
        if not match:
            continue
        found = match[0]
        line = content.count("\n", 0, match.start()) + 1
        if match["lead"].startswith("#"):
            found = _section_at(content, line)
        return _part_of_page(bank, identifier.upper(), name, found, line)
    return None


def _section_at(content: str, line: int | None) -> str:
    """Return the section that holds a line, with its subsections unless it is the page's title or opening.

    With no line, return the whole page.
    """
    if line is None:
        return content
    own, *later = markdown.sections(content)
    end = None
    for section in later:
        if section.number <= line:
            own = section
        elif own.level < 2 or section.level <= own.level:
            end = section.number - 1
            break
    return "\n".join(content.split("\n")[own.number - 1 : end])


def _editor_name(words: list[str]) -> str:
    """Return a program's bare name: `vim` for /usr/bin/vim.basic, and `code` for Code.exe."""
    return re.split(r"[/\\]", words[0])[-1].partition(".")[0].lower()
