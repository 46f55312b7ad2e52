"""`mb export` and `mb import` of the private memory."""

import hashlib
import json
import stat
import tracemalloc
import warnings
import zipfile
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_bank.bank import resolver
from memory_bank.chats.chat import is_as_written
from memory_bank.chats.records import redacted_body
from memory_bank.ops import importing
from memory_bank.ops.archive import import_archives
from memory_bank.text import redaction
from support.machine import Project, snapshot, write
from support.systems import IS_WINDOWS

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


@pytest.fixture
def clone(project):
    project.commit()
    other = Project(project.machine, project.path.with_name("clone"))
    project.git("clone", "--quiet", ".", other.path)
    other.mb("init")
    return other


@pytest.fixture
def archive(machine):
    return machine.root / "memory.zip"


def send(source, target):
    archive = source.machine.root / "sent"
    source.mb("export", archive)
    return target.json("import", archive)


def memory(project):
    return project.records(), project.progress()


def members_of(archive):
    with zipfile.ZipFile(archive) as zipped:
        return {name: zipped.read(name) for name in zipped.namelist()}


def record(prompt, front=""):
    return f"---\nstarted: 2026-01-02 10:00\n{front}---\n\n## Prompt · 2026-01-02 10:00\n\n> {prompt}\n".encode()


def pack(path, members, extra=(), **manifest):
    """An archive with true checksums, unless `manifest` says otherwise. `extra` members are not in the manifest."""
    checksums = {name: hashlib.sha256(data).hexdigest() for name, data in members.items()}
    manifest = {"kind": "memory-bank-archive", "version": 1, "roots": [], "sha256": checksums} | manifest
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, data in (*members.items(), *extra, ("manifest.json", json.dumps(manifest))):
            zipped.writestr(name, data)
    return path


def test_an_archive_holds_the_memory_and_nothing_of_this_machine(project, archive):
    project.chat("one", transcript_path=str(project.machine.home / "one.jsonl")).work("Round the totals").end()
    project.chat("gone").work("Paint the zeppelin").end()
    project.mb("forget", "gone")
    project.chat("open").prompt("Page the export")
    result = project.json("export", archive)
    assert (result["chats"], result["forgotten"], result["log"], result["seen_by_git"]) == (2, 1, True, False)
    members = members_of(archive)
    of_chats = {"sessions/one.md", "sessions/open.md", "forgotten/gone"}
    assert set(members) == {"manifest.json", "log/progress.md", *of_chats}
    for unwanted in (bytes(project.machine.root), b"zeppelin", b"transcript", b"journals"):
        assert unwanted not in b"".join(members.values())
    assert IS_WINDOWS or stat.S_IMODE(archive.stat().st_mode) == 0o600


@pytest.mark.parametrize("goes_on", [False, True])
def test_a_secret_put_in_a_record_by_hand_is_not_exported(project, archive, goes_on):
    project.chat("one").work("Round the totals").end()
    path = project.private / "sessions/one.md"
    assert is_as_written(path.read_text())
    path.write_text(path.read_text().replace("> Round the totals", f"> Round the totals with {TOKEN}"))
    if goes_on:
        project.chat("one").work("Page the export").end()
    project.mb("export", archive)
    exported = members_of(archive)["sessions/one.md"].decode()
    assert "totals with [REDACTED]" in exported and TOKEN not in exported


@pytest.mark.parametrize("rules", [redaction.VERSION - 1, redaction.VERSION])
def test_only_a_body_written_under_todays_rules_is_exported_as_it_is(project, archive, rules):
    body = f"\n## Prompt · 2026-01-02 10:00\n\n> Use {TOKEN}\n"
    state = json.dumps({"redaction": rules, "written_body": zlib.crc32(body.encode())})
    write(project.private / "sessions/one.md", f"---\nbranch: {TOKEN}\ncapture: {json.dumps(state)}\n---\n{body}")
    project.mb("export", archive)
    assert members_of(archive)["sessions/one.md"].decode().count(TOKEN) == (rules == redaction.VERSION)


def test_a_clone_is_briefed_at_once_and_a_round_trip_changes_nothing(project, clone):
    project.chat("one").work("Round the invoice totals", answer="They round half to even.").end()
    project.commit()
    before = memory(project)
    result = send(project, clone)
    assert (result["imported"], result["log_entries"], result["files"], result["bad_lines"]) == (1, 1, 1, 0)
    assert "half to even" in clone.chat().start()
    assert clone.json("recall", "invoice")["results"][0]["session_id"] == "one"
    assert clone.git("status", "--porcelain") == ""
    copied = memory(clone)
    assert send(clone, project)["known"] == send(project, clone)["known"] == 1
    assert (memory(project), memory(clone)) == (before, copied)


def test_a_global_bank_takes_an_archive_and_gives_it_back(project, machine):
    project.chat("one").work("Round the invoice totals").end()
    other = machine.project("plain", storage="global", git=False)
    send(project, other)
    other.chat("two").work("Page the export").end()
    assert send(other, project)["imported"] == 1
    for each in (project, other):
        assert each.progress().count("mb:one:1") == each.progress().count("mb:two:1") == 1
    assert "goes with the bank's folder" in other.mb("doctor").stdout


def test_an_imported_chat_is_left_for_its_own_clone_to_log(clone, archive):
    clone.mb("import", pack(archive, {"sessions/idle.md": record("Round the totals", "branch: main\n")}))
    clone.chat("two").work("Page the export").end()
    assert "Page the export" in clone.progress() and "Round the totals" not in clone.progress()


def test_a_chat_that_went_on_in_one_clone_gets_the_longer_record(project, clone):
    chat = project.chat("one").work("Round the totals")
    send(project, clone)
    chat.work("Now round the refunds").end()
    assert send(clone, project)["updated"] == 0
    assert send(project, clone)["updated"] == 1
    assert clone.records()["one"].partition("\n# Chat")[2] == project.records()["one"].partition("\n# Chat")[2]


def test_a_chat_that_went_on_in_both_or_was_edited_loses_and_doubles_nothing(project, clone):
    project.chat("one").work("Round the totals", answer="Rounded.").end()
    send(project, clone)
    project.chat("one").work("Now fix the refunds", "refunds.py", "Refunds fixed.").end()
    clone.chat("one").work("Now fix the vouchers", "vouchers.py", "Vouchers fixed.").end()
    clone.chat("one").prompt("Also look at the gift cards")
    path = project.private / "sessions/one.md"
    edited = path.read_text() + f"\n## My notes\n\nAsk finance, with {TOKEN}\n<private>\nthe safe\n</private>\n"
    path.write_bytes(b"\xef\xbb\xbf" + edited.replace("\n", "\r\n").encode())
    (project.bank / "progress.md").write_text(project.progress() + f"\n## 2026-01-02\n\n- Told finance {TOKEN}\n")
    send(project, clone)
    send(clone, project)
    settled = memory(project), memory(clone)
    for records, log in settled:
        body = records["one"].partition("\n# Chat")[2]
        for words in ("Rounded.", "refunds.py", "Refunds fixed.", "vouchers.py", "gift cards", "My notes", "finance"):
            assert body.count(words) == 1, words
        for words in ("Rounded.", "Refunds fixed.", "Vouchers fixed.", "Told finance"):
            assert log.count(words) == 1, words
    assert TOKEN in settled[0][0]["one"] and TOKEN not in str(settled[1]) and "the safe" not in str(settled[1])
    send(project, clone)
    send(clone, project)
    assert (memory(project), memory(clone)) == settled


def turn(minute, prompt):
    when = f"2026-01-02 10:{minute:02}"
    return (
        f"\n## Prompt · {when}\n\n> {prompt}\n\n### Work · {when}\n\n- Passed `make`\n\n## Answer · {when}\n\n> Done.\n"
    )


def test_turns_of_two_clones_are_put_in_order_of_time_and_equal_words_are_kept():
    start, second, third, fourth = (turn(minute, "Go on") for minute in range(4))
    merged = importing.merge_bodies(start + third, start + second + fourth, trust_times=True)
    assert merged == start + second + third + fourth


def test_a_transcripts_copy_of_a_chat_is_matched_by_its_words():
    assert importing.merge_bodies(turn(1, "Go"), turn(9, "Go") + turn(9, "On"), trust_times=False).count("> Go") == 1


PIECES = [
    *(turn(minute, prompt) for minute in (1, 2, 3) for prompt in ("Go", "On")),
    *("- Failed `make`\n  > no such file\n", "\n### Work · 2026-01-02 10:02\n\n- Read `a`\n", "\nClosed.\n"),
    *("by hand\n", "\n", "\n## Summary · 2026-01-02 10:03\n\n> Did it\n\nNext:\n\n> More\n"),
]
tails = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)


@given(tails, tails, tails)
def test_any_two_copies_settle_after_one_exchange(start, our_tail, their_tail):
    ours, theirs = (turn(0, "Start") + start + tail for tail in (our_tail, their_tail))
    merged = importing.merge_bodies(ours, theirs, trust_times=True)
    for line in filter(None, {*ours.split("\n"), *theirs.split("\n")}):
        assert line in merged
    returned = importing.merge_bodies(theirs, merged, trust_times=True)
    for copy in (ours, theirs, returned):
        assert importing.merge_bodies(merged, copy, trust_times=True) == merged
    assert importing.merge_bodies(returned, merged, trust_times=True) == returned


def test_redacting_a_record_keeps_its_structure():
    body = turn(1, "Type the password:") + "- Ran `export DB_PASSWORD=hunter2hunter2`\n  > api_key: Zx81kQp0w7LmT4\n"
    redacted = redacted_body(body)
    assert redacted == body.replace("hunter2hunter2", "[REDACTED]").replace("Zx81kQp0w7LmT4", "[REDACTED]")
    assert redacted_body(redacted) == redacted


def test_what_either_side_forgot_stays_forgotten_and_is_erased(project, clone, archive):
    project.chat("one").work("Paint the zeppelin").end()
    project.chat("two").work("Polish the gondola").end()
    project.mb("export", archive)
    clone.mb("import", archive)
    project.mb("forget", "one", "--progress")
    clone.mb("forget", "two", "--progress")
    result = send(project, clone)
    assert (result["erased"], result["forgotten"], result["imported"]) == (1, 1, 0)
    assert send(clone, project)["erased"] == 1
    assert project.json("import", archive)["forgotten"] == 2
    for each in (project, clone):
        stored = b"".join((snapshot(each.private) | snapshot(each.bank)).values())
        assert b"zeppelin" not in stored and b"gondola" not in stored


def test_half_a_log_entry_of_a_forgotten_chat_is_not_exported(project, archive):
    project.chat("7c1e5a90-3b2d").work("Paint the zeppelin").end()
    project.mb("log", "Polished the gondola")
    (project.bank / "progress.md").write_text(project.progress().replace(" <!-- mb:7c1e5a90-3b2d:1 -->", ""))
    project.mb("forget", "7c1e5a90-3b2d")
    project.mb("export", archive)
    log = members_of(archive)["log/progress.md"]
    assert b"gondola" in log and b"zeppelin" not in log


def test_an_import_leaves_a_shared_log_as_it_is(machine, archive):
    team = machine.project("team", storage=None)
    team.mb("init", "--share-log")
    team.chat("one").work("Paint the zeppelin").end()
    team.commit()
    log = b"## 2026-01-02\n\n- Polished the gondola\n"
    report = team.mb("import", pack(archive, {"forgotten/one": b"", "log/progress.md": log})).stdout
    assert "mb forget one --progress" in report and team.records() == {}
    assert team.git("status", "--porcelain") == "" and "gondola" in team.mb("log").stdout


def test_a_line_added_below_a_log_entry_comes_back_once(project, clone):
    project.chat("one").work("Round the totals").end()
    (project.bank / "progress.md").write_text(project.progress() + "- Told finance\n")
    before = project.progress()
    send(project, clone)
    send(clone, project)
    assert project.progress() == before and clone.progress().count("Told finance") == 1


@pytest.mark.parametrize("updated", ['"soon"', "1e999", "-5", "[]"])
def test_an_archives_text_is_redacted_and_its_state_is_not_believed(project, archive, updated):
    lure = project.machine.home / "lure.jsonl"
    state = f'{{"transcript": "{lure}", "journals": 7, "seen": 7, "imported": "x", "updated": {updated}}}'
    front = f"session_id: another\ngoal: {TOKEN}\nremark: {TOKEN}\ncapture: {json.dumps(state)}\n"
    log = f"# Progress\n\n## 2026-01-02\n\n- Used {TOKEN} today\n".encode()
    project.mb("import", pack(archive, {"sessions/one.md": record(f"Use {TOKEN}", front), "log/progress.md": log}))
    project.chat("one").work("Carry on with the totals").end()
    stored = str(memory(project))
    assert TOKEN not in stored and "lure" not in stored and "another" not in stored
    assert "Use [REDACTED]" in stored and "Used [REDACTED] today" in stored


GOOD = {"sessions/good.md": record("Round the totals"), "forgotten/kept": b""}


def link(name):
    info = zipfile.ZipInfo(name)
    info.external_attr = (stat.S_IFLNK | 0o777) << 16
    return info


def flip_a_byte(path):
    data = bytearray(pack(path, GOOD).read_bytes())
    data[60] ^= 0xFF
    path.write_bytes(data)


REFUSED = [
    ("cut short", lambda path: path.write_bytes(pack(path, GOOD).read_bytes()[:-30])),
    ("cut short", lambda path: path.write_bytes(b"")),
    ("checksum", flip_a_byte),
    ("checksum", lambda path: pack(path, GOOD, sha256=dict.fromkeys(GOOD, "0"))),
    ("disagree", lambda path: pack(path, GOOD, [("sessions/more.md", b"")])),
    ("disagree", lambda path: pack(path, {}, sha256={"sessions/lost.md": "0"})),
    ("not UTF-8", lambda path: pack(path, GOOD | {"log/progress.md": b"\xff"})),
    ("not a Memory Bank archive", lambda path: zipfile.ZipFile(path, "w").close()),
    ("not a Memory Bank archive", lambda path: pack(path, GOOD, kind="extension")),
    ("newer version 2", lambda path: pack(path, GOOD, version=2)),
    ("another project", lambda path: pack(path, GOOD, roots=["0" * 40])),
    ("unsafe", lambda path: pack(path, GOOD | {"sessions/../../out.md": b""})),
    ("unsafe", lambda path: pack(path, GOOD | {"forgotten/..": b""})),
    ("unsafe", lambda path: pack(path, GOOD | {"sessions/a\\b.md": b""})),
    ("unknown", lambda path: pack(path, GOOD | {"initialised": b""})),
    ("checksum", lambda path: pack(path, GOOD, [("sessions/good.md", record("The same name again"))])),
    ("disagree", lambda path: pack(path, GOOD, [(link("sessions/link.md"), b"good.md")])),
    ("bomb", lambda path: pack(path, GOOD | {"sessions/big.md": bytes(20 * 1024**2)})),
    ("over the limit", lambda path: pack(path, GOOD | {"forgotten/wordy": b"text"})),
]


def test_a_damaged_or_foreign_archive_is_refused_whole(project, archive):
    project.chat("kept").work("Page the export").end()
    sound = pack(archive.with_name("sound.zip"), GOOD)
    before = snapshot(project.path)
    for cause, make in REFUSED:
        make(archive)
        error = project.mb("import", sound, archive, code=1).stderr
        assert cause in error and error.count("\n") == 1, error
        assert snapshot(project.path) == before, cause


def test_a_shallow_clone_is_the_same_project_and_another_history_is_not(project, machine, archive):
    project.commit()
    project.chat("one").work("Round the totals").end()
    shallow = Project(machine, project.path.with_name("shallow"))
    project.git("clone", "--quiet", "--depth=1", project.path.as_uri(), shallow.path)
    assert send(project, shallow)["imported"] == 1
    stranger = machine.project("stranger", storage="global", git=False)
    stranger.git("init", "--quiet")
    stranger.commit("Another start")
    project.mb("export", archive)
    assert "another project" in stranger.mb("import", archive, code=1).stderr
    assert "not an archive of this project" in stranger.mb("export", archive, code=1).stderr


def test_export_replaces_only_an_archive_and_warns_where_git_sees_it(project):
    notes = project.write("notes.txt", "mine")
    assert "not an archive" in project.mb("export", notes, code=1).stderr and notes.read_text() == "mine"
    assert "no folder" in project.mb("export", "absent/memory.zip", code=1).stderr
    assert "git sees this file" in project.mb("export", "memory.zip").stderr
    project.write(".gitignore", "*.zip\n")
    assert project.mb("export", "memory.zip").stderr == ""
    assert not list(project.path.glob(".*.tmp"))


def test_export_names_a_record_that_it_cannot_read_and_keeps_the_rest(project, archive):
    project.chat("one").work("Round the totals").end()
    (project.private / "sessions/bad.md").write_bytes(b"\xff")
    assert "bad.md is not UTF-8" in project.mb("export", archive, code=1).stdout
    assert "sessions/one.md" in members_of(archive)


def test_doctor_says_where_the_memory_lives_and_when_it_was_exported(project, archive):
    report = project.mb("doctor").stdout
    assert f"{project.private}, inside .git" in report and "never exported" in report and "mb export FILE" in report
    project.mb("export", archive)
    assert f"to {archive};" in project.mb("doctor").stdout.partition("last exported")[2]


def test_import_holds_one_record_at_a_time(project, archive):
    words = " ".join(str(number**3) for number in range(4000))
    members = {f"sessions/chat-{number}.md": record(f"Count {words}") for number in range(100)}
    bank = resolver.require(str(project.path))
    import_archives(bank, [str(pack(archive, GOOD))])  # so that imports and patterns are not measured
    pack(archive, members)
    tracemalloc.start()
    try:
        assert import_archives(bank, [str(archive)]).imported == len(members)
        assert tracemalloc.get_traced_memory()[1] < sum(map(len, members.values())) / 2
    finally:
        tracemalloc.stop()


def test_work_after_a_forget_travels_until_it_is_forgotten_too(project, clone, archive):
    chat = project.chat("one").work("Paint the zeppelin")
    project.mb("export", archive)
    clone.mb("import", archive)
    project.mb("forget", "one")
    chat.work("Polish the gondola").end()
    later = archive.with_name("later.zip")
    assert "--user" in project.mb("export", later).stdout
    for each in (clone, project):
        each.mb("import", later, archive)
        assert "gondola" in each.records()["one"] and "zeppelin" not in each.records()["one"]

    clone.mb("forget", "one")
    clone.mb("import", later)
    send(clone, project)
    assert project.records() == clone.records() == {}


def test_a_chat_that_both_sides_forgot_keeps_its_later_work(project, clone):
    chat = project.chat("one").work("Paint the zeppelin")
    send(project, clone)
    project.mb("forget", "one")
    chat.work("Polish the gondola").end()
    clone.mb("forget", "one")
    send(clone, project)
    send(project, clone)
    assert "gondola" in project.records()["one"] and "gondola" in clone.records()["one"]
