"""`mb done` leaves a file for the team, under the chat that called it, and no wrong clock keeps old work ahead."""

import json
import os
import re
import time

import pytest
import yaml

from memory_bank.bank import resolver
from support import mcp

DAY = 86400


def handover_files(project):
    return sorted((project.bank / "handovers").glob("*.md"))


def announce(chat, command):
    chat.fire("preToolUse", tool_name="Shell", tool_input={"command": command})


def done_by(project, summary, **options):
    return project.json("done", "--summary", summary, **options)["session_id"]


def read_back(project, expression):
    program = (
        "import json; from memory_bank.bank import handovers; from memory_bank.cli.common import current_bank;"
        f"bank = current_bank(); print(json.dumps([each._asdict() for each in handovers.{expression}]))"
    )
    return json.loads(project.machine.run(project.machine.mb_command[0], "-c", program, cwd=project.path).stdout)


def leading(project):
    """Which of the two chats the next brief names first."""
    return re.search("login|footer", project.chat().start())[0]


@pytest.fixture
def two_chats(project):
    first, second = project.chat(), project.chat()
    first.prompt("Fix the login")
    first.edit("login.py")
    second.prompt("Restyle the footer")
    second.edit("footer.css")
    return first, second


def test_a_handover_has_the_summary_and_nothing_private(project):
    project.git("config", "user.name", "Ann Lee <ann@example.invalid>")
    chat = project.chat().work("why is this such garbage?", "login.py")
    chat.shell("ssh root@203.0.113.7", error="Connection refused")
    summary = "Login works\n## Next step\nwith DB_PASSWORD=hunter2hunter2"
    arguments = ("done", "--summary", summary, "--next", "Add a test")
    result = project.json(*arguments, env={"TZ": "JST-9"})
    content = (project.path / result["handover"]).read_text()
    fields = yaml.safe_load(content.split("---\n")[1])
    assert fields.pop("time").endswith("+09:00")
    head = project.git("rev-parse", "HEAD").strip()
    assert fields == {"author": "Ann Lee", "branch": "main", "commit": head, "chat": chat.id}
    assert not re.search("garbage|203.0|hunter2|@", content)
    [handover] = read_back(project, f"of_chat(bank, {chat.id!r})")
    assert handover["summary"].startswith("Login works\n## Next step\nwith")
    assert (handover["next_step"], handover["files"]) == ("Add a test", ["login.py"])
    assert abs(handover["time"] - time.time()) < 60

    (project.path / result["handover"]).write_text(content.replace("Login works", "Login mostly works"))
    assert f"Commit {result['handover']}" in project.mb(*arguments).stdout
    assert len(handover_files(project)) == 1 and project.progress().count("Login works") == 1


def test_a_repeat_doubles_nothing_where_chats_are_not_recorded(project):
    with (project.bank / ".mb-config").open("a") as config:
        config.write("session_capture=off\n")
    assert done_by(project, "Paged the export") == done_by(project, "Paged the export")
    assert len(handover_files(project)) == 1 and project.progress().count("Paged") == 1


def test_handovers_are_read_after_hand_edits_and_found_behind_many_newer(project):
    edited = "\ufeff---\nBranch: a/b\nTime: 2020-01-02 09:00\n---\nSo far\n\n**NEXT STEPS**\n\nGo on\n"
    edited += "### files:\n* a.py\n"
    project.write(".memory-bank/handovers/2020-01-02_09-00-00-000_a-b_1.md", "").write_text(edited, newline="\r\n")
    for number in range(200):
        name = f".memory-bank/handovers/2021-01-01_00-00-00-{number:03}_main_1.md"
        project.write(name, f"---\nbranch: main\n---\nWork {number}\n")
    [found] = read_back(project, "latest(bank, ['a/b'], [], most_own=3, most_any=0)")
    assert (found["summary"], found["next_step"], found["files"]) == ("So far", "Go on", ["a.py"])
    assert read_back(project, "latest(bank, ['a-b'], [], most_own=3, most_any=0)") == []
    assert [each["summary"] for each in read_back(project, "latest(bank, [], [], most_own=0, most_any=2)")] == [
        "Work 199",
        "Work 198",
    ]


@pytest.mark.parametrize("options", [{"storage": "global"}, {"git": False}])
def test_a_bank_that_git_does_not_share_gets_no_handover(machine, options):
    project = machine.project(**options)
    assert "No handover file was written" in project.mb("done", "--summary", "Paged the export").stdout
    assert not handover_files(project) and "Paged the export" in project.chat().start()


def test_show_why_and_check_treat_a_handover_as_history(machine, project):
    project.chat().work("Fix the login", "src/login.py")
    path = project.json("done", "--summary", "Reworked `src/login.py`")["handover"]
    identifier = os.path.basename(path).removesuffix(".md")
    project.commit()
    machine.run("git", "clone", "--quiet", project.path, machine.root / "clone")
    for folder, kind in ((project.path, "chat"), (machine.root / "clone", "handover")):
        results = project.json("why", "src/login.py", cwd=folder)["results"]
        assert [result["kind"] for result in results if result["kind"] != "commit"] == [kind]
    project.git("rm", "--quiet", "src/login.py")
    project.commit()
    project.mb("check")
    for name in (identifier, path):
        shown = project.json("show", name)
        assert (shown["kind"], shown["warning"]) == ("handover", "") and "Reworked" in shown["text"]


@pytest.mark.parametrize(
    "command",
    [
        "mb done --summary 'Login fixed'",
        '"/opt/my tools/scripts/mb"  done --json --summary="Login fixed"',
        "cd . && python -m memory_bank \\\n done --next x --summary - < notes.txt",
    ],
)
def test_the_summary_goes_to_the_chat_that_waited_for_approval(project, two_chats, command):
    waiting, other = two_chats
    announce(waiting, command)
    other.edit("header.css")
    assert done_by(project, "Login fixed") == waiting.id


def test_an_mcp_call_goes_to_its_chat_whatever_the_server_inherited(machine, project, two_chats):
    waiting, other = two_chats
    waiting.fire("preToolUse", tool_name="MCP:done", tool_input={"summary": "Login fixed"})
    other.edit("header.css")
    result = mcp.talk(
        machine,
        ["mcp"],
        lambda client: client.call_tool("done", {"summary": "Login fixed"}),
        cwd=project.path,
        env={"CLAUDE_CODE_SESSION_ID": other.id},
    )
    [file] = handover_files(project)
    assert file.name in mcp.text_of(result) and waiting.id in file.read_text()


def test_two_chats_about_to_run_it_are_told_apart(project, two_chats):
    first, second = two_chats
    announce(first, "mb done --summary 'Fixed it'")
    announce(second, "mb done --summary 'Fixed it in the footer'")
    assert done_by(project, "Fixed it") == first.id
    assert done_by(project, "Fixed it in the footer") == second.id


@pytest.mark.parametrize("ending", ["refused", "stopped", "long past"])
def test_an_announcement_that_came_to_nothing_takes_no_summary(project, two_chats, ending):
    first, second = two_chats
    call = {"tool_name": "Shell", "tool_input": {"command": "mb done --summary Finished"}}
    first.fire("preToolUse", **call)
    if ending == "refused":
        first.fire("postToolUseFailure", **call, failure_type="permission_denied")
    elif ending == "stopped":
        first.stop()
    else:
        day_back = "UPDATE announced SET announcement = json_set(announcement, '$[2]', ?)"
        assert resolver.resolve(str(project.path)).state.write((day_back, (time.time() - DAY,))) == 1
    assert done_by(project, "Finished") == second.id


@pytest.mark.parametrize("file_time", [-60, DAY])
def test_a_record_dated_ahead_gives_way_to_later_work(project, file_time):
    ahead = project.chat().work("Fix the login", "a.py")
    path = project.private / "sessions" / f"{ahead.id}.md"
    content, count = re.subn(r'(updated\\":)[\d.]+', rf"\g<1>{time.time() + DAY}", path.read_text())
    assert count == 1
    path.write_text(content)
    os.utime(path, (time.time() + file_time,) * 2)
    later = project.chat()
    later.start()
    later.work("Restyle the footer", "b.css")
    assert leading(project) == "footer"


def test_a_journal_dated_ahead_gives_way_to_later_work(project):
    ahead = project.chat()
    ahead.prompt("Fix the login")
    ahead.edit("a.py")
    path = project.private / "journal" / f"{ahead.id}.jsonl"
    path.write_text(re.sub(r"\b\d{10}\.\d+", str(time.time() + DAY), path.read_text()))
    project.chat().work("Restyle the footer", "b.css")
    assert leading(project) == "footer"


def test_a_shared_record_is_read_in_its_own_zone(project):
    project.mb("init", "--share-sessions")
    project.chat(env={"TZ": "BBB+11"}).work("Fix the login", "a.py")
    for name in ("sessions", "spent"):
        for path in (project.private / name).iterdir():
            path.unlink()
    (project.private / "state.sqlite").unlink()
    [shared] = (project.bank / "session").iterdir()
    assert 'zone: "-1100"' in shared.read_text()
    [reason] = project.json("why", "a.py", env={"TZ": "AAA-13"})["results"]
    assert abs(reason["time"] - time.time()) < 120


def test_a_handover_dated_ahead_stays_behind_later_ones_when_git_writes_it_anew(project):
    tomorrow = time.strftime("%Y-%m-%d_%H-%M-%S", time.gmtime(time.time() + DAY))
    ahead = project.write(f".memory-bank/handovers/{tomorrow}-000_main_1.md", "---\nbranch: main\n---\nAhead\n")
    assert [each["summary"] for each in read_back(project, "latest(bank, [], [], most_own=0, most_any=1)")] == ["Ahead"]
    project.mb("done", "--summary", "Later")
    ahead.write_text(ahead.read_text())
    assert [each["summary"] for each in read_back(project, "latest(bank, ['main'], [], most_own=1, most_any=0)")] == [
        "Later"
    ]


def test_two_branches_merge_on_a_forge_even_if_both_supersede_one_note(machine, project):
    project.write(".git/info/exclude", "progress.md\n")
    old = project.json("note", "Use RabbitMQ", "--body", "For queues")["id"]
    project.commit()
    for branch in ("one", "two"):
        project.git("checkout", "--quiet", "-b", branch, "main")
        project.mb("done", "--summary", f"Did {branch}", "--decision", "Keep cents", "--lesson", "Floats drift")
        project.mb("note", "Use Kafka", "--body", f"Says {branch}", "--supersedes", old)
        assert project.json("show", old)["warning"] == "superseded"
        project.commit()
    forge = machine.root / "forge.git"
    machine.run("git", "clone", "--quiet", "--bare", project.path, forge)
    tree = machine.run("git", "merge-tree", "--write-tree", "one", "two", cwd=forge).stdout.strip()
    merged = machine.run("git", "ls-tree", "-r", "--name-only", tree, cwd=forge).stdout
    assert (merged.count("/handovers/"), merged.count("/notes/")) == (2, 7)


def test_with_the_bank_stashed_the_summary_is_saved_privately_and_can_be_handed_over_later(project):
    project.chat().work("Fix the login", "a.py")
    project.git("stash", "--quiet", "--all")
    arguments = ("done", "--summary", "Login works", "--lesson", "Cookies expire")
    assert "No handover file was written" in project.mb(*arguments).stdout
    assert project.json(*arguments)["handover"] is None and not (project.path / ".memory-bank").exists()
    brief = project.chat().start()
    assert "Login works" in brief and "Cookies expire" in brief
    project.git("stash", "pop", "--quiet")
    assert project.json(*arguments)["notes"] and len(handover_files(project)) == 1
    assert project.progress().count("Login works") == 1
