"""A write that fails, or that meets another writer, costs nothing that was already written."""

import errno
import os
import re
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from memory_bank import files
from memory_bank.bank import log_format, progress_log, resolver
from memory_bank.chats import journal, records
from memory_bank.chats.journal import Entry
from memory_bank.errors import MemoryBankError
from memory_bank.guard import audit
from memory_bank.ops import catch_up, work_items
from support.systems import posix_only

KEY = "7c1e5a90-3b2d-4f68-9a41-d05e8b6c2f17"
MOMENT = 1_780_000_000
BY_HAND = "## 2026-01-01 by hand\n\n- walrus\n"


@pytest.fixture
def bank(project):
    return resolver.require(str(project.path), "cursor")


@pytest.fixture
def log(project):
    return project.bank / "progress.md"


def add(bank, mark="1", line="Keep the café's 請求 🙂 open"):
    with bank.locked():
        progress_log.append(bank, key=KEY, mark=f"{KEY}:{mark}", topic="Summary", lines=[line], moment=MOMENT)


def no_space(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


def append_by_hand(path, text):
    with open(path, "a", encoding="utf-8") as file:
        file.write(text)


@contextmanager
def disk_fills(path, *, after, meanwhile=""):
    """A write to this file stops after so many bytes, and then another program appends to it."""
    write = os.write

    def short_write(descriptor, data):
        if not os.path.samestat(os.fstat(descriptor), os.stat(path)):
            return write(descriptor, data)
        written = write(descriptor, data[:after])
        append_by_hand(path, meanwhile)
        return written

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "_write_at_end", short_write)
        yield


def every_tear(bank, log, meanwhile=""):
    """Leaves the log torn at each byte of an entry in turn, short of its last line break."""
    copy = Path(bank.private_file("log", "copy-progress.md"))
    blank = log.read_bytes()
    add(bank)
    whole = log.read_bytes()
    for cut in range(1, len(whole.rstrip()) - len(blank)):
        log.write_bytes(blank)
        copy.write_bytes(blank)
        with disk_fills(log, after=cut, meanwhile=meanwhile), pytest.raises(MemoryBankError, match="no space"):
            add(bank)
        yield whole[: len(blank) + cut]


def shown(bank):
    return [" ".join([entry.heading, *entry.lines]) for entry in log_format.entries(progress_log.read(bank))]


@pytest.mark.parametrize("theirs", [BY_HAND, f"\n{BY_HAND}", "- walrus\n"])
def test_a_torn_entry_costs_no_other_text_and_passes_for_no_whole_one(bank, log, theirs):
    for torn in every_tear(bank, log, theirs):
        before = log.read_bytes()
        assert before == torn + theirs.encode()
        add(bank, "2", "A later entry")
        add(bank)
        assert log.read_bytes().startswith(before)
        *earlier, later, retried = shown(bank)
        assert later.endswith("Summary A later entry") and retried.endswith("請求 🙂 open")
        assert "incomplete" not in later + retried
        assert any("walrus" in entry for entry in earlier), before
        assert all("(incomplete)" in entry for entry in earlier if "Summ" in entry)
        if b"### " in torn and "by hand" in theirs:
            assert earlier[-1] == "2026-01-01 by hand walrus"


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_torn_entry_at_the_end_is_followed_by_its_retry(bank, log, newline):
    log.write_bytes(log.read_bytes().replace(b"\n", newline))
    for torn in every_tear(bank, log):
        assert log.read_bytes() == torn
        add(bank)
        *halves, retried = shown(bank)
        assert log.read_bytes().startswith(torn) and retried.endswith("請求 🙂 open")
        assert all("(incomplete)" in half for half in halves)


def test_a_cut_character_is_finished_so_that_other_programs_can_read_the_log(bank, log):
    for torn in every_tear(bank, log):
        add(bank, "2", "A later entry")
        assert log.read_bytes().startswith(torn) and "A later entry" in log.read_text(encoding="utf-8")


@pytest.mark.parametrize("theirs", ["", BY_HAND, f"\n{BY_HAND}"])
def test_forgetting_a_chat_removes_its_torn_entry(project, bank, log, theirs):
    happen(bank, ("prompt", "Keep the shop open"))
    half_a_letter = len(f"\n## 2026-05-28 20:26 {KEY}\n\n### Summary\n- Keep the caf") + 1
    with disk_fills(log, after=half_a_letter, meanwhile=theirs), pytest.raises(MemoryBankError):
        add(bank)
    assert project.json("forget", KEY, "--progress")["log_entries_removed"] == 1
    for path in (log, project.private / "log/copy-progress.md"):
        assert "Keep the" not in path.read_text(encoding="utf-8")
    assert theirs in log.read_text()


def test_a_timed_entry_by_hand_is_not_called_incomplete(bank, log):
    append_by_hand(log, "\n## 2026-01-01 09:30 standup\n\n### Billing\n- Agreed\n")
    assert shown(bank) == ["2026-01-01 09:30 standup Billing Agreed"]


def test_an_entry_that_only_the_copy_missed_is_written_and_the_log_is_not_rewritten(bank, log):
    add(bank)
    copy = Path(bank.private_file("log", "copy-progress.md"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "write_atomic", no_space)
        add(bank, "2", "Second")
    assert "Second" in log.read_text() and "Second" not in copy.read_text()
    append_by_hand(log, "- walrus\n")
    before = log.read_bytes()
    add(bank, "3", "Third")
    assert log.read_bytes().startswith(before) and copy.read_bytes() == log.read_bytes()


def test_a_death_between_the_log_and_its_copy_does_not_rewrite_the_log(bank, log):
    add(bank)
    copy = Path(bank.private_file("log", "copy-progress.md"))
    behind = copy.read_bytes()
    add(bank, "2", "Second")
    copy.write_bytes(behind)
    append_by_hand(log, "- walrus\n")
    before, inode = log.read_bytes(), log.stat().st_ino
    add(bank, "3", "Third")
    assert log.read_bytes().startswith(before) and log.stat().st_ino == inode


@contextmanager
def saved_meanwhile(save):
    """An editor saves while our replacement is on its way to the disk."""
    saves = [save]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: saves and saves.pop()())
        yield


def test_an_append_while_a_removed_log_is_restored_is_kept(bank, log):
    add(bank)
    log.unlink()
    with saved_meanwhile(lambda: append_by_hand(log, f"\n{BY_HAND}")):
        add(bank, "2", "Second")
    assert all(word in log.read_text() for word in ("café", "walrus", "Second"))


EDITS = [
    ("checklist.md", lambda bank: work_items.add_task(bank, "Ours"), "Ours"),
    ("checklist.md", lambda bank: work_items.finish_task(bank, "Earlier"), "[x]"),
    ("backlog.md", lambda bank: work_items.add_idea(bank, "Ours"), "Ours"),
]


@pytest.mark.parametrize(("name", "edit", "ours"), EDITS)
def test_an_edit_keeps_what_another_program_saved_meanwhile(project, bank, name, edit, ours):
    work_items.add_task(bank, "Earlier")
    page = project.bank / name
    rewritten = f"Theirs\n{page.read_text()}"
    with saved_meanwhile(lambda: page.write_text(rewritten)), pytest.raises(MemoryBankError, match=name):
        edit(bank)
    assert page.read_text() == rewritten
    with saved_meanwhile(lambda: append_by_hand(page, "- walrus\n")):
        edit(bank)
    assert ours in page.read_text() and page.read_text().endswith("- walrus\n")


@posix_only("a limit on file size")
def test_a_file_that_could_not_be_filled_is_made_again(tmp_path):
    import resource

    path = str(tmp_path / ".gitignore")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        with suppress(OSError):
            files.create(path, "*\n")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert files.create(path, "*\n") and Path(path).read_text() == "*\n"


@pytest.mark.hook_errors
@pytest.mark.parametrize(
    ("encoding", "choice"),
    [
        ("utf-16", "--private-log"),
        ("utf-16-be", "--private-log"),
        ("utf-16", "--share-log"),
        ("utf-32-le", "--share-log"),
    ],
)
def test_a_utf16_log_is_refused_by_name_and_gets_its_entry_once_it_is_utf8(project, log, encoding, choice):
    project.mb("init", choice)
    project.mb("log", "Earlier")
    text = log.read_text()
    log.write_text(text, encoding=encoding)
    refusal = project.mb("log", "Refused", code=None)
    assert refusal.returncode and "progress.md" in refusal.stderr and "UTF-16" in refusal.stderr
    project.chat().work("Fix the rounding").end()
    assert log.read_bytes() == text.encode(encoding)
    assert "Fix the rounding" in project.chat().start()
    assert "UTF-16" in str(project.machine.hook_errors())
    log.write_text(text)
    project.chat(next(iter(records.keys(resolver.require(str(project.path), "cursor"))))).end()
    assert log.read_text().startswith(text) and log.read_text().count("Goal: Fix the rounding") == 1


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
@pytest.mark.parametrize(
    ("name", "command"),
    [
        (".memory-bank/checklist.md", ["task", "add", "Ours"]),
        (".memory-bank/backlog.md", ["idea", "Ours"]),
        (".memory-bank/.gitignore", ["init", "--private-log"]),
        (".git/memory-bank/instructions.md", ["remember", "Always use tabs"]),
    ],
)
def test_other_utf16_files_are_refused_by_name(project, name, command, encoding):
    path = project.path / name
    path.write_text("# Mine\n\n- one\n", encoding=encoding)
    before = path.read_bytes()
    refusal = project.mb(*command, code=None)
    assert refusal.returncode and path.name in refusal.stderr and "UTF-8" in refusal.stderr
    assert path.read_bytes() == before


def happen(bank, *entries):
    stamped = [Entry(kind, text, time=MOMENT) for kind, text in entries]
    journal.append(bank, journal.Origin(KEY, "cursor", bank.branch), stamped)


def turn(bank, number):
    happen(bank, ("prompt", f"Build the part number {number}"), ("edit", f"part{number}.py"), ("end", ""))


def end_without_saving(bank):
    with pytest.MonkeyPatch.context() as patch, suppress(OSError):
        patch.setattr(records, "save", no_space)
        catch_up.all_chats(bank, own_key=KEY)


@pytest.mark.parametrize("failed_saves", [1, 2])
@pytest.mark.parametrize("goes_on", [False, True])
@pytest.mark.parametrize("is_merged_between", [False, True])
def test_an_unsaved_record_loses_and_repeats_no_entry(bank, log, failed_saves, goes_on, is_merged_between):
    for number in range(failed_saves):
        turn(bank, number)
        end_without_saving(bank)
    assert "part0.py" in log.read_text()
    if is_merged_between:
        catch_up.all_chats(bank)
    if goes_on:
        turn(bank, failed_saves)
    catch_up.all_chats(bank, own_key=KEY)
    turn(bank, 9)
    catch_up.all_chats(bank, own_key=KEY)
    turns = [f"part{number}.py" for number in range(failed_saves + goes_on)]
    stretches = [turns[: end + 1] for end in range(len(turns))]
    logged = [sorted(names.split(", ")) for names in re.findall(r"- Files: (.*)", log.read_text())]
    assert logged == [*stretches, ["part9.py"]]


def test_empty_journals_that_retire_in_one_second_keep_their_late_lines(bank, monkeypatch):
    monkeypatch.setattr(records.time, "time", lambda: MOMENT + 60)
    live = Path(journal.path_of(bank, KEY))
    opened = []
    for number in range(3):  # a hook has opened each, and has not written yet
        happen(bank, ("prompt", f"Late line {number}"))
        line = live.read_bytes()
        live.write_bytes(b"")
        opened.append((os.open(live, os.O_WRONLY | os.O_APPEND), line))
        catch_up.all_chats(bank)
    for descriptor, line in opened:
        os.write(descriptor, line)
        os.close(descriptor)
    catch_up.all_chats(bank)
    assert sorted(entry.text for entry in records.load(bank, KEY).entries) == [f"Late line {n}" for n in range(3)]


def test_two_journals_that_start_with_the_same_torn_line_are_told_apart(bank):
    live = Path(bank.private_dir(journal.FOLDER), KEY + journal.SUFFIX)
    for number in range(2):
        live.touch()
        with disk_fills(live, after=30), pytest.raises(MemoryBankError):
            happen(bank, ("prompt", "Sent to a full disk"))
        happen(bank, ("prompt", f"Finished {number}"))
        catch_up.all_chats(bank)
    assert [entry.text for entry in records.load(bank, KEY).entries] == ["Finished 0", "Finished 1"]


def test_a_torn_audit_line_costs_no_other(tmp_path, monkeypatch):
    monkeypatch.setenv("MB_STATE_DIR", str(tmp_path))
    decided = {"agent": "cursor", "rule": "rule", "decision": "deny"}
    audit.record(action="first", **decided)
    with disk_fills(Path(audit.folder(), "current.jsonl"), after=30), pytest.raises(MemoryBankError):
        audit.record(action="torn", **decided)
    audit.record(action="last", **decided)
    assert [entry.action for entry in audit.read()] == ["last", "first"]
