"""Installing for Cursor, and taking it all back."""

import json
import shutil
import subprocess
import time

import pytest

from support.cursor import EVENTS, discovered_skills, load_hooks
from support.machine import REPO, Machine, snapshot, write
from support.systems import STATE, posix_only

CHIME = '{"version":1,"x":7,"hooks":{"stop":[{"command":"./chime.sh"}]}}'
OUR_STATE = (STATE,)
WIRED = {
    *("sessionStart", "beforeSubmitPrompt", "preToolUse", "postToolUse", "postToolUseFailure", "afterFileEdit"),
    *("afterAgentResponse", "preCompact", "stop", "sessionEnd"),
}


@pytest.fixture
def templates():
    """None: installing is the subject here, so every test runs the real commands."""


def ours(machine):
    return [
        (event, entry)
        for event, rows in load_hooks(machine.hooks_file).items()
        for entry in rows
        if entry.get("_mb_owned")
    ]


@pytest.mark.real_processes
def test_each_wired_event_runs_its_own_entry_point(machine):
    assert {event for event, _ in ours(machine)} == WIRED
    python = f"'{machine.bundle}/.runtime/python' -I -S"
    for event, entry in ours(machine):
        assert entry["command"] == f"MB_AGENT=cursor {python} '{machine.bundle}/hooks/{event}.py'"


def test_every_event_has_an_entry_point():
    assert {path.stem for path in (REPO / "hooks").glob("*.py")} == EVENTS
    for event in EVENTS:
        assert f'main("{event}")' in (REPO / "hooks" / f"{event}.py").read_text()


def test_the_docs_list_every_wired_event():
    table = [line for line in (REPO / "docs" / "hosts.md").read_text().split("\n") if line.startswith("|")]
    assert {event for event in WIRED if any(f"`{event}`" in row for row in table)} == WIRED


def test_cursor_discovers_each_skill_once(machine):
    assert discovered_skills(machine.home) == ["mb", "memory-bank"]


@pytest.mark.parametrize(
    ("original", "kept"),
    [
        (CHIME, ['"x":7', "./chime.sh"]),
        (
            "// mine\n" + CHIME.replace("}]", "} /* ding */ // dong\n]"),
            ["// mine", '"./chime.sh"}, /* ding */ // dong'],
        ),
        ("\ufeff" + CHIME, ["./chime.sh"]),
        (CHIME.replace('"version":1,', ""), ["./chime.sh"]),
        ("", []),
        ("// nothing yet", ["// nothing yet"]),
        (CHIME.replace("./chime.sh", r"curl http:\/\/localhost"), [r"http:\/\/localhost"]),
        (json.dumps(json.loads(CHIME), indent="\t").replace("\n", "\r\n"), ['\r\n\t"x": 7,\r\n']),
        (CHIME.replace('"}', '","matcher":"(?<tool>Shell)|\\\\p{L}"}'), ["(?<tool>Shell)"]),
    ],
)
def test_foreign_content_is_kept_and_uninstall_restores_the_bytes(bare_machine, original, kept):
    write(bare_machine.hooks_file, original)
    before = snapshot(bare_machine.home)
    bare_machine.mb("install")
    once = bare_machine.hooks_file.read_bytes()
    bare_machine.mb("install")
    assert bare_machine.hooks_file.read_bytes() == once
    assert len(ours(bare_machine)) == 10
    assert all(piece.encode() in once for piece in kept)
    bare_machine.mb("uninstall")
    assert snapshot(bare_machine.home, without=OUR_STATE) == before


def test_linked_hooks_file_stays_a_link(bare_machine):
    target = write(bare_machine.home / "dotfiles" / "hooks.json", CHIME)
    bare_machine.hooks_file.parent.mkdir()
    bare_machine.hooks_file.symlink_to(target)
    bare_machine.mb("install")
    assert bare_machine.hooks_file.is_symlink() and len(ours(bare_machine)) == 10
    bare_machine.mb("uninstall")
    assert bare_machine.hooks_file.is_symlink() and target.read_text() == CHIME


@pytest.mark.parametrize(
    ("broken", "advice"),
    [
        (CHIME[:-9], "cut short"),
        (CHIME.replace("stop", "onStop"), "remove it"),
        (CHIME.replace("stop", "Stop"), "rename it to stop"),
        ('{"version":1,"hooks":{"stop":{"command":"./chime.sh"}}}', "wrap it in [ ]"),
        (CHIME.replace("}]", "},]"), "trailing comma"),
        (CHIME.replace("./chime.sh", "curl http://localhost"), r"\/\/"),
        (CHIME.replace('"}', '","matcher":"*.py"}'), "regular expression"),
        (CHIME.replace('"}', '","loop_limit":0}'), "greater than 0"),
        ("[]", "one JSON object"),
    ],
)
def test_a_file_that_cursor_rejects_is_refused_untouched(bare_machine, broken, advice):
    write(bare_machine.hooks_file, broken)
    before = snapshot(bare_machine.home)
    message = bare_machine.mb("install", code=1).stderr
    assert f"{bare_machine.hooks_file}, line 1" in message and advice in message and message.count("\n") == 1
    assert snapshot(bare_machine.home) == before


def test_dry_run_changes_nothing(bare_machine):
    assert "hooks.json" in bare_machine.mb("install", "--dry-run").stdout
    assert snapshot(bare_machine.home) == {}


@posix_only("a POSIX shell")
@pytest.mark.real_processes
def test_uninstall_keeps_later_edits_and_every_bank(bare_machine):
    write(bare_machine.hooks_file, CHIME)
    write(bare_machine.hooks_file.with_name("chime.sh"), "#!/bin/sh\necho {}\n").chmod(0o755)
    bare_machine.mb("install")
    project = bare_machine.project(storage="global")
    project.chat().work("Paint the shed").end()
    bank = project.bank
    edited = bare_machine.hooks_file.read_text().replace('"x":7', '"x":8 /* later */')
    write(bare_machine.hooks_file, edited)
    bare_machine.mb("install")
    bare_machine.mb("uninstall")
    assert load_hooks(bare_machine.hooks_file) == {"stop": [{"command": "./chime.sh"}]}
    assert '"x":8 /* later */' in bare_machine.hooks_file.read_text()
    assert "Paint the shed" in (bank / "progress.md").read_text()


def test_uninstall_works_without_its_ledger(machine):
    shutil.rmtree(machine.state)
    machine.mb("uninstall")
    assert ours(machine) == [] and not machine.bundle.exists()


@pytest.mark.parametrize("lost", ["", ".runtime/python"])
@pytest.mark.real_processes
def test_a_deleted_bundle_or_interpreter_blocks_nothing(machine, lost):
    commands = [entry["command"] for _, entry in ours(machine)]
    if lost:
        (machine.bundle / lost).unlink()
    else:
        shutil.rmtree(machine.bundle)
    assert {machine.run("/bin/sh", "-c", command, stdin="{}", code=None).returncode for command in commands} == {127}
    assert "mb install" in machine.mb("doctor", code=1).stdout
    machine.mb("doctor", "--fix")


@pytest.mark.parametrize("home", ["Zoë K", "o'brien $x", "star/*"])
@posix_only("a POSIX shell")
def test_awkward_home(tmp_path, home):
    (tmp_path / "star").mkdir()
    machine = Machine(tmp_path, home)
    machine.mb("install")
    project = machine.project(storage="global")
    project.chat().work("Polish the brass")
    assert "Polish the brass" in project.chat().start()
    assert "Polish the brass" in machine.run(machine.bundle / "scripts" / "mb", "context", cwd=project.path).stdout


@pytest.fixture
def with_predecessor(bare_machine):
    home = bare_machine.home
    checkout = write(home / "src" / "smb" / "SKILL.md", "theirs").parent
    bare_machine.bundle.parent.mkdir(parents=True)
    bare_machine.bundle.symlink_to(checkout)
    old = {"command": f'MB_AGENT=cursor bash "{bare_machine.bundle}/hooks/old.sh"', "_mb_owned": True}
    hooks = {"sessionStart": [old, {"command": "./mine.sh"}], "beforeShellExecution": [old]}
    write(bare_machine.hooks_file, json.dumps({"version": 1, "hooks": hooks}, indent=2))
    write(home / ".cursor" / "commands" / "mb.md", "their command")
    write(
        home / ".cursor" / "AGENTS.md",
        "Mine\n<!-- memory-bank-cursor:start -->\ntheir rules\n<!-- memory-bank-cursor:end -->\nMore\n",
    )
    handlers = [
        {"type": "command", "command": "old.sh # [memory-bank-skill]"},
        {"type": "command", "command": "say done"},
    ]
    write(
        home / ".claude" / "settings.json",
        json.dumps({"hooks": {"Stop": [{"hooks": handlers}], "PreCompact": [{"hooks": handlers[:1]}]}}),
    )
    return bare_machine


def test_takeover_is_announced_and_fully_undone(with_predecessor):
    machine, home = with_predecessor, with_predecessor.home
    before = snapshot(home)
    said = machine.mb("install", "--agent", "cursor").stdout
    assert all(
        name in said for name in ("skills/memory-bank: replaced", "commands/mb.md", "AGENTS.md", "settings.json")
    )
    assert snapshot(home / "src") == {"smb/SKILL.md": b"theirs"}
    assert len(ours(machine)) == 10 and "old.sh" not in machine.hooks_file.read_text()
    assert (home / ".cursor" / "AGENTS.md").read_text() == "Mine\nMore\n"
    claude = (home / ".claude" / "settings.json").read_text()
    assert "say done" in claude and "old.sh" not in claude
    machine.mb("install", "--agent", "cursor")
    machine.mb("uninstall")
    assert snapshot(home, without=OUR_STATE) == before


def test_takeover_is_undone_around_later_edits(with_predecessor):
    machine = with_predecessor
    machine.mb("install", "--agent", "cursor")
    edited = (machine.hooks_file, machine.home / ".claude" / "settings.json", machine.home / ".cursor" / "AGENTS.md")
    for path in edited:
        write(path, path.read_text().replace("mine.sh", "new.sh").replace("say done", "say new").replace("More", "new"))
    machine.mb("uninstall")
    assert all("new" in path.read_text() for path in edited)
    assert [path.read_text().count("old.sh") for path in edited[:2]] == [2, 2]
    assert "their rules" in edited[2].read_text()


def test_doctor_names_leftover_project_hooks(project):
    project.write(".cursor/hooks.json", '{"version":1,"hooks":{"stop":[{"command":"bash old.sh","_mb_owned":true}]}}')
    assert f"{project.path}/.cursor/hooks.json" in project.mb("doctor", code=1).stdout


@pytest.mark.parametrize(("agent", "name"), [("claude-code", "UserPromptSubmit"), ("gemini", "BeforeAgent")])
def test_doctor_names_events_as_each_host_does(project, agent, name):
    project.mb("install", "--agent", agent)
    write(project.machine.state / "delivered" / f"{agent}.beforeSubmitPrompt", "")
    found = [each["message"] for each in project.json("doctor", code=None)["findings"] if each["topic"] == "events"]
    arrived, never = (message for message in found if message.startswith(agent))
    assert f"{name} last arrived" in arrived and "SessionStart" in never and "postToolUse" not in never


@pytest.mark.real_processes
def test_doctor_shows_only_events_that_really_arrived(project):
    assert "last arrived" not in project.mb("doctor").stdout
    project.chat().prompt("Hello there, parser")
    report = project.mb("doctor").stdout
    assert report.count("last arrived") == 1 and "beforeSubmitPrompt last arrived" in report
    assert f"{project.bank} (local" in report


@pytest.mark.slow
@pytest.mark.real_processes
def test_an_interrupted_upgrade_never_leaves_half_a_bundle(machine):
    def shipped():
        return {name for name in snapshot(machine.bundle) if "__pycache__" not in name}

    whole, chat = shipped(), machine.project().chat()
    staging = machine.bundle.with_name(".memory-bank.new")
    for awaited in ("", "hooks", ".runtime"):
        shutil.rmtree(staging, ignore_errors=True)
        with subprocess.Popen([*machine.mb_command, "install"], env=machine.env, stdout=subprocess.DEVNULL) as upgrade:
            while upgrade.poll() is None and not (staging / awaited).exists():
                time.sleep(0.001)
            upgrade.kill()
        assert shipped() == whole and discovered_skills(machine.home) == ["mb", "memory-bank"]
        chat.prompt("Still answered")
    machine.mb("install")
    assert sorted(path.name for path in machine.bundle.parent.iterdir()) == ["mb", "memory-bank"]


@posix_only("a POSIX shell")
def test_the_bundles_launcher_works_through_a_link(machine, project):
    link = machine.home / "mb"
    link.symlink_to(machine.bundle / "scripts/mb")
    assert "[MEMORY BANK: ACTIVE]" in machine.run(link, "context", cwd=project.path).stdout
