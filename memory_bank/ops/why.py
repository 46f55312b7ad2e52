"""`mb why`: the commits, chats and notes behind a file or one of its lines."""

import os
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from memory_bank import files, text
from memory_bank.anchors import anchor, fingerprint, history, mentions, subjects, verdicts
from memory_bank.bank import notes, progress
from memory_bank.bank.model import Bank
from memory_bank.capture import journal, merge, prompts, records
from memory_bank.capture.chat import Chat
from memory_bank.capture.entries import CHANGES
from memory_bank.errors import MemoryBankError
from memory_bank.text import dates, frontmatter, markdown, redaction

_FORMAT = "--format=%x01%h%x02%at%x02%s%x02%b%x02"
_MINUTE = 60  # records keep times to the minute

Stretch = tuple[float, float]


class Reason(NamedTuple):
    kind: str  # commit, chat, log, note, decision or lesson
    id: str
    time: float
    title: str
    details: list[str]
    warning: str = ""

    def __str__(self) -> str:
        head = f"{dates.minute(self.time) if self.time else 'undated':16}  {self.kind} {self.id}"
        title = f"[{self.warning}] {self.title}" if self.warning else self.title
        return "\n    ".join([head, title, *self.details])


class Story(NamedTuple):
    target: str
    names: list[str]  # the file's, the latest first
    reasons: list[Reason]
    left_out: int

    def as_json(self) -> dict[str, object]:
        rows = [each._asdict() | {"date": dates.minute(each.time) if each.time else None} for each in self.reasons]
        return {"target": self.target, "names": self.names, "results": rows, "left_out": self.left_out}

    def __str__(self) -> str:
        if not self.reasons:
            return f"Nothing is recorded about {self.target}."
        formerly = f" (formerly {', '.join(self.names[1:])})" if self.names[1:] else ""
        more = [f"{self.left_out} older are left out; raise the limit for them."] * bool(self.left_out)
        return "\n\n".join([f"Behind {self.target}{formerly}, newest first:", *map(str, self.reasons), *more])


def why(bank: Bank, target: str, *, limit: int = 20) -> Story:
    """`target` is `PATH[:LINE]`, absolute or relative to the project."""
    name, colon, number = (target := target.partition("::")[0]).rpartition(":")
    name, line = (name, int(number[:9])) if colon and number.isdecimal() else (target, None)
    if not (path := bank.relative(name)) or os.path.isdir(os.path.join(bank.project, path)):
        raise MemoryBankError(f"{name} is not a file of this project; name one inside {bank.project}")
    if line is not None and not 0 < line <= len((anchor.content(bank, path) or b"").splitlines()):
        raise MemoryBankError(f"{path} has no line {line}")
    moved = history.History(bank).moved_to(path) if not anchor.exists(bank, path) else ""
    commits, names = _file_log(bank, moved or path)
    names, stretches = list(dict.fromkeys([*names, path])), None
    if line and commits:
        commits, stretches = _line_log(bank, path, line, commits)
    chats = list(_chats(bank, names, stretches))
    found = [*commits, *chats, *_notes(bank, names, line), *_pages(bank, names, {chat.id for chat in chats}, line)]
    if not found and not anchor.exists(bank, path):
        raise MemoryBankError(f"there is no {path}, and no record of one; check the path")
    found.sort(key=lambda reason: reason.time, reverse=True)
    shown = [each._replace(title=_short(each.title), details=list(map(_short, each.details))) for each in found[:limit]]
    return Story(f"{path}:{line}" if line else path, names, shown, len(found) - len(shown))


def _short(content: str) -> str:
    return text.one_line(redaction.redact(text.printable(redaction.strip_private(content))), 300)


def _git(bank: Bank, *arguments: str) -> str:
    return (bank.repository and history.run_git(bank.project, "--literal-pathspecs", *arguments)) or ""


def _commits(log: str) -> Iterator[tuple[Reason, str]]:
    for fields in (block.split("\x02") for block in log.split("\x01")[1:]):
        if len(fields) == 5 and fields[1].isdecimal():
            details = [fields[3].strip()] if fields[3].strip() else []
            yield Reason("commit", fields[0], float(fields[1]), fields[2], details), fields[4]


def _file_log(bank: Bank, path: str) -> tuple[list[Reason], list[str]]:
    # A rename that is staged and not yet committed is followed too.
    staged = _git(bank, "diff", "--cached", "--relative", "-M", "--diff-filter=R", "--name-status", "-z").split("\0")
    committed = dict(zip(staged[2::3], staged[1::3], strict=False)).get(path, path)
    found = list(_commits(_git(bank, "log", "--follow", "--name-only", "-z", _FORMAT, "--", committed)))
    root = bank.repository.root if bank.repository else ""
    earlier = (bank.relative(os.path.join(root, name)) for _, names in found if (name := names.strip("\0\n")))
    return [commit for commit, _ in found], [path, committed, *filter(None, earlier)]


def _line_log(bank: Bank, path: str, line: int, of_file: list[Reason]) -> tuple[list[Reason], list[Stretch]]:
    """The commits that changed a line, and for each the time since the file's commit before it."""
    blame = _git(bank, "-c", "core.quotePath=false", "blame", "-w", "--porcelain", f"-L{line},{line}", "--", path)
    commit, origin = (blame.split() or ["0", "0"])[:2]
    if not commit.strip("0"):
        return [], [(of_file[0].time, float("inf"))]
    name = blame.partition("\nfilename ")[2].partition("\n")[0]
    root = bank.repository.root if bank.repository else ""
    log = _git(bank, "-C", root, "log", "-s", _FORMAT, f"-L{origin},{origin}:{name}", commit)
    commits = [each for each, _ in _commits(log)]
    before = {newer.id: older.time for newer, older in pairwise(of_file)}
    return commits, [(before.get(each.id, 0), each.time) for each in commits]


def _chats(bank: Bank, names: Sequence[str], stretches: Sequence[Stretch] | None) -> Iterator[Reason]:
    pending, seen = journal.pending_keys(bank), set()
    for source in dict.fromkeys([*pending, *records.keys(bank), *records.shared_files(bank)]):
        try:
            data = files.read_bytes(bank.file(source) if "/" in source else records.path_of(bank, source)) or b""
            if source not in pending and not any(name.encode() in data for name in names):
                continue
            chat = merge.peek_at(bank, source)
        except (MemoryBankError, OSError):  # `mb show` on it says why
            continue
        if chat.key not in seen:
            seen.add(chat.key)
            yield from _turns(chat, names, stretches)


def _turns(chat: Chat, names: Sequence[str], stretches: Sequence[Stretch] | None) -> Iterator[Reason]:
    """The prompts that led to an edit of the file, each with the answer that closed its turn."""
    prompt, details, last_edit, is_open = "", [], 0.0, False
    for entry in chat.entries:
        if entry.kind == "prompt":
            prompt, is_open = prompts.request(entry.text) or prompt, False
        elif entry.kind in CHANGES and entry.text in names:
            if stretches is None or any(start - _MINUTE <= entry.time <= end for start, end in stretches):
                details += [f"Asked: {prompt}"] * (not is_open and prompt not in ("", chat.goal))
                last_edit, is_open = entry.time or chat.updated, True
        elif entry.kind in ("answer", "done") and is_open:
            details.append(f"{'Answered' if entry.kind == 'answer' else 'Summary'}: {entry.text}")
    if last_edit:
        yield Reason("chat", chat.key, last_edit, chat.goal or chat.title, list(dict.fromkeys(details))[-6:])


def _notes(bank: Bank, names: Sequence[str], line: int | None) -> Iterator[Reason]:
    keys, freshness = {key for name in names for key in subjects.keys_for(name)}, verdicts.Freshness(bank)
    source = fingerprint.load(bank, names[0]) if line else None
    for note in notes.readable(bank, notes.list_files(bank), []):
        own = [each for each in anchor.of(note) if each.path in names]
        if source and line and own and not any(source.spans(each.symbol, line) for each in own):
            continue
        if keys.intersection(subjects.of(note)):
            written = dates.epoch(frontmatter.scalar(note.fields, "created")) or dates.epoch(note.id[:16])
            details = [] if note.gist in ("", note.title) else [note.gist]
            warning = "superseded" if note.is_retired else freshness.about_note(note)
            yield Reason(note.kind, note.id, written, note.title, details, warning)


def _pages(bank: Bank, names: Sequence[str], told: set[str], line: int | None) -> Iterator[Reason]:
    """Decision records, and for a whole file the log's entries too: they are all that a teammate's chat leaves here."""
    for name in bank.layout.decisions:
        for part in markdown.sections(bank.read(name)):
            rows = [markdown.plain(row.text) for row in part.lines if set(mentions.in_text(row.text)) & set(names)]
            if rows and (name != "backlog.md" or part.title.startswith("ADR")):
                yield Reason("decision", f"{name}:{part.number}", dates.epoch(part.title), part.title or name, rows[:3])
    for entry in progress.entries(bank.read(bank.layout.log)) if line is None else ():
        content = " ".join(entry.lines)
        is_about = any(name in content for name in names) and set(mentions.in_text(content)) & set(names)
        if is_about and entry.chat_key not in told and not records.is_forgotten(bank, journal.chat_key(entry.chat_key)):
            title, *rest = entry.lines[entry.is_automatic :]
            yield Reason("log", f"{bank.layout.log}:{entry.number}", dates.epoch(entry.heading), title, rest[:4])
