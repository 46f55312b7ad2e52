"""Our wheel on a Windows Python under wine, in a home named `Zoë Smith`. Wine is not Windows: see docs/windows.md."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_bank import places
from support import wine
from support.machine import snapshot, write
from support.wine_hosts import HOSTS, ClaudeCode, Codex, Cursor

pytestmark = pytest.mark.wine

CHIME = '\ufeff{"version": 1,\r\n "hooks": {"stop": [{"command": "chime.exe"}]}}\r\n'
HANDLER = """from memory_bank import Reply, on

@on("beforeSubmitPrompt")
def echo(event):
    return Reply(context=f"You said {event.text}")
"""
WRITERS = 8


def host_files(windows):
    """All in the home but our package, transcripts, global banks and what Windows and we keep in AppData."""
    transcripts = [f"{places.AGENT_FOLDERS[agent]}/{host.TRANSCRIPTS}" for agent, host in HOSTS.items()]
    return snapshot(windows.home, without=["pipx", "AppData", ".cursor/memory-bank", *transcripts])


@pytest.fixture(scope="module")
def booted(tmp_path_factory):
    if reason := wine.missing():
        pytest.skip(reason)
    windows = wine.Windows(tmp_path_factory.mktemp("wine"))
    try:
        windows.boot()
        windows.install_package()
        for agent in places.HOOKED_AGENTS:
            (windows.home / places.AGENT_FOLDERS[agent]).mkdir()
        write(windows.home / Cursor.HOOKS_FILE, CHIME)
        write(windows.home / Codex.HOOKS_FILE, "{}")
        windows.before_install = host_files(windows)
        yield windows
    finally:
        windows.shut_down()


@pytest.fixture
def windows(booted):
    """Installed for every host. The test fails if a hook logs an error."""
    if not bundle_of(booted).exists():
        booted.mb("install")
    yield booted
    errors = booted.hook_errors()
    (booted.state / "errors.jsonl").unlink(missing_ok=True)
    assert errors == []


@pytest.fixture
def repository(windows, tmp_path):
    """On another drive than the home. There is no git under wine, so this is all of it."""
    folder = windows.drives["D"] / tmp_path.name / "Café shop"
    write(folder / ".git" / "HEAD", "ref: refs/heads/main\n")
    return folder


@pytest.fixture
def project(windows, repository):
    windows.mb("init", cwd=repository)
    return repository


def bundle_of(windows):
    return windows.home / ".cursor" / "skills" / "memory-bank"


def record_of(chat):
    (record,) = chat.project.rglob(f"sessions/{chat.id}.md")
    return record.read_text()


@pytest.mark.parametrize("agent", places.HOOKED_AGENTS)
def test_the_second_chat_is_told_the_first_ones_work(windows, project, agent):
    first = HOSTS[agent](windows, project)
    first.start()
    first.work("Исправь the rounding ✓", "billing/totals é.py", "Totals round half to even.")
    told = HOSTS[agent](windows, project).start()
    assert "Goal: Исправь the rounding ✓" in told
    assert "Files changed: billing/totals é.py" in told
    assert "Totals round half to even." in told


@pytest.mark.parametrize("agent", places.HOOKED_AGENTS)
def test_deleting_the_home_is_denied(windows, project, agent):
    chat = HOSTS[agent](windows, project)
    assert '"deny"' in json.dumps(chat.ask_to_run(f"Remove-Item -Recurse -Force '{windows.path(windows.home)}'"))
    assert '"deny"' not in json.dumps(chat.ask_to_run(r"Remove-Item -Recurse -Force .\build"))


def test_every_hosts_past_chat_is_imported(windows, project):
    chats = {agent: host(windows, project) for agent, host in HOSTS.items()}
    for agent, chat in chats.items():
        chat.leave_transcript(f"Исправь {agent}", f"billing/{agent} é.py")
    windows.mb("import", cwd=project)
    for agent, chat in chats.items():
        assert f"Исправь {agent}" in record_of(chat)
        assert f"`billing/{agent} é.py`" in record_of(chat)


def test_a_chat_is_found_and_then_forgotten(windows, project):
    chat = Cursor(windows, project)
    chat.work("Page the zeppelin export", "export.py", "Paged.")
    assert "Page the zeppelin export" in windows.mb("recall", "zeppelin", cwd=project)
    windows.mb("forget", chat.id, "--progress", cwd=project, code=1)  # without git it cannot vouch for history
    assert [name for name, content in snapshot(project).items() if b"zeppelin" in content] == []


def test_a_global_bank_serves_a_project_on_another_drive(windows, repository):
    windows.mb("init", "--storage", "global", cwd=repository)
    chat = Cursor(windows, repository)
    chat.work("Page the export", "src/export.py", "Paged.")
    chat.fire("sessionEnd", reason="user_close")
    windows.mb("done", "--summary", "The export is paged.", cwd=repository)
    told = Cursor(windows, repository).start()
    assert "The export is paged." in told and "src/export.py" in told
    assert "global" in windows.mb("status", cwd=repository)


def test_stop_leaves_a_process_that_judges_an_edited_function(windows, project):
    write(project / "src" / "pay.py", "def total():\r\n    return 1\r\n")
    windows.mb("note", "About total", "--body", "It holds.", "--file", r"src\pay.py::total", cwd=project)
    write(project / "src" / "pay.py", "def total():\r\n    return 22\r\n")
    Cursor(windows, project).fire("stop", status="completed")
    briefs = (Cursor(windows, project).start() for _ in range(30))  # the first ones may come before its verdict
    assert any("[stale: src/pay.py::total has changed]" in brief for brief in briefs)


def test_a_users_handler_runs(windows, project):
    handler = write(windows.state / "handlers" / "echo.py", HANDLER)
    try:
        answer = ClaudeCode(windows, project).fire("UserPromptSubmit", prompt="Исправь")
    finally:
        handler.unlink()
    assert "You said Исправь" in answer["hookSpecificOutput"]["additionalContext"]


def test_eight_commands_at_once_each_add_their_task(windows, project):
    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(lambda number: windows.mb("task", "add", f"Job {number}", cwd=project), range(WRITERS)))
    rows = re.findall(r"(T-\d+).*(Job \d)", (project / ".memory-bank" / "checklist.md").read_text())
    assert [len(set(column)) for column in zip(*rows, strict=True)] == [WRITERS, WRITERS]


def test_eight_hooks_at_once_lose_nothing_while_the_journal_is_merged(windows, project):
    chat = Cursor(windows, project)
    chat.fire("beforeSubmitPrompt", prompt="Run every step")
    steps = [[f"step {writer}-{number}" for number in range(4)] for writer in range(WRITERS)]

    def run(commands):
        for index, command in enumerate(commands):
            chat.shell(command)
            if index == 1:
                chat.fire("stop", status="completed")

    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(run, steps))
    chat.fire("sessionEnd", reason="user_close")
    record = record_of(chat)
    assert [command for commands in steps for command in commands if record.count(f"`{command}`") != 1] == []


def test_eight_processes_that_append_as_fast_as_they_can_lose_no_line(windows, tmp_path):
    """Hooks spend too little of their time appending to collide often."""
    log = windows.drives["D"] / f"{tmp_path.name}.log"
    script = (
        "import sys; from memory_bank import files; print('ready', flush=True); sys.stdin.read(1)\n"
        "for number in range(200): files.append(sys.argv[1], f'{sys.argv[2]}-{number}\\n'.encode())"
    )
    writers = [windows.start(windows.python, "-c", script, windows.path(log), str(name)) for name in range(WRITERS)]
    assert [writer.stdout.readline().strip() for writer in writers] == [b"ready"] * WRITERS
    with ThreadPoolExecutor(WRITERS) as pool:
        assert list(pool.map(lambda writer: writer.communicate(b"!")[1], writers)) == [b""] * WRITERS
    expected = [f"{name}-{number}" for name in range(WRITERS) for number in range(200)]
    assert sorted(log.read_text().split()) == sorted(expected)


def test_a_journal_that_another_program_has_open_is_merged_once(windows, project):
    chat = Cursor(windows, project)
    chat.shell("step one")
    (journal,) = project.rglob(f"{chat.id}.jsonl")
    with windows.holding_open(journal):
        chat.fire("stop", status="completed")
    assert journal.exists()
    chat.shell("step two")
    chat.fire("sessionEnd", reason="user_close")
    assert [record_of(chat).count(f"`step {name}`") for name in ("one", "two")] == [1, 1]


def test_the_launcher_and_the_mcp_entry_start(windows, project):
    launcher = windows.path(bundle_of(windows) / "scripts" / "mb.cmd")
    windows.run("cmd", "/c", "call", launcher, "task", "add", "Round *.py", cwd=project)
    assert "Round *.py" in windows.mb("context", cwd=project)

    entry = json.loads((windows.home / ".cursor" / "mcp.json").read_bytes())["mcpServers"]["memory-bank"]
    arguments = [word.replace("${workspaceFolder}", windows.path(project)) for word in entry["args"]]
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    with windows.start(entry["command"], *arguments) as server:
        server.stdin.write(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}).encode())
        server.stdin.write(b"\n")
        server.stdin.flush()
        answer = server.stdout.readline()
        assert b'"serverInfo"' in answer, server.communicate()[1]


def test_an_upgrade_replaces_the_released_versions_entry(windows):
    hooks_file = windows.home / Codex.HOOKS_FILE
    current = json.loads(hooks_file.read_bytes())
    folder = windows.path(windows.home / ".codex" / "skills" / "memory-bank")
    released = {"type": "command", "command": rf"'{folder}\.runtime\python.cmd' -I -S '{folder}\hooks\stop.py'"}
    write(hooks_file, json.dumps({"hooks": current["hooks"] | {"Stop": [{"hooks": [released]}]}}))
    windows.mb("install", "--agent", "codex")
    assert json.loads(hooks_file.read_bytes()) == current


def test_a_deleted_bundle_blocks_nothing(windows, project):
    shutil.rmtree(bundle_of(windows))
    assert Cursor(windows, project).fire("preToolUse", tool_name="Shell", tool_input={"command": "dir"}) == {}
    windows.mb("install", "--agent", "cursor")


def test_an_upgrade_keeps_the_entries_while_a_file_of_the_bundle_is_open(windows, project):
    bundle = bundle_of(windows)
    Cursor(windows, project).work("Page the export", "export.py", "Paged.")
    entries = {host.HOOKS_FILE: (windows.home / host.HOOKS_FILE).read_bytes() for host in HOSTS.values()}
    dropped = write(bundle / "memory_bank" / "dropped.py", "")
    write(windows.venv / "Lib" / "site-packages" / "memory_bank" / "_bundle" / "VERSION", "99.0.0\n")
    with windows.holding_open(bundle / "hooks" / "stop.py"):
        windows.mb("install")
        assert {path.read_text() for path in windows.home.glob(".*/skills/memory-bank/VERSION")} == {"99.0.0\n"}
        assert not dropped.exists()
        # Unlike Windows, wine has moved the old folder aside. Now that it is in the way, the files are copied over.
        write(dropped, "")
        windows.mb("install", "--agent", "cursor")
        assert not dropped.exists()
    assert {name: (windows.home / name).read_bytes() for name in entries} == entries
    assert "Page the export" in Cursor(windows, project).start()


def test_uninstall_restores_the_home_and_keeps_the_bank(windows, project):
    bank = snapshot(project)
    windows.mb("uninstall")
    assert host_files(windows) == windows.before_install
    assert snapshot(project) == bank
