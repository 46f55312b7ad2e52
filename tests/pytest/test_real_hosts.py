"""The pinned Claude Code and Codex against a scripted model: what reaches the model, and what reaches the bank."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.clients import CODEX_ORIGINATOR, ClaudeCode, Codex, client_env, isolated
from support.machine import REPO, write
from support.mock_model import Call, Mcp, MockModel, Read, Say, Shell, Write

pytestmark = pytest.mark.clients
ACTIVE = "[MEMORY BANK: ACTIVE]"
FAILING = "sh run_tests.sh"


@pytest.fixture
def model(machine, project):
    project.write("run_tests.sh", "echo 'FAILED test_refund'; exit 3\n")
    machine.mb("install", "--agent", "claude-code", "--agent", "codex")
    with MockModel() as running:
        yield running


@pytest.fixture(params=[ClaudeCode, Codex])
def client(request, machine, model):
    return request.param(machine, model)


def test_brief_file_note_and_recalled_memory_reach_the_model(project, client):
    project.write("billing/totals.py", "def total():\n    return 1\n")
    project.mb("note", "Totals", "--body", "Round half to even, for the auditors.", "--file", "billing/totals.py")
    project.mb("note", "Webhook signature retries", "--body", "Stripe webhook signature checks need the raw bytes.")
    project.chat().work("Add a quota to the mailer")

    run = client.run(
        project.path, "Why does the Stripe webhook signature check fail?", Read(project.path / "billing/totals.py")
    )

    first, after_reading = (request.text for request in run.requests)
    assert first.count(f"{ACTIVE} ") == 1 and "Add a quota to the mailer" in first
    assert "need the raw bytes" in first
    assert "has notes on this code" not in first
    assert "for the auditors" in after_reading.partition("has notes on this code")[2]


def test_edit_and_commands_are_recorded_with_their_outcomes(project, client):
    steps = (Write(project.path / "cart.py", "x = 1\n"), Shell("git --version"), Shell(FAILING), Say("One test fails."))
    run = client.run(project.path, "Stop the cart from double charging", *steps)

    [record] = project.records().values()
    assert f"host: {client.agent}" in record
    assert all(
        record.count(fact) == 1 for fact in ("cart.py", "git --version", f"Failed `{FAILING}`", "One test fails.")
    )
    assert f"`{FAILING}` still fails." in project.progress() and run.chat_id in project.progress()
    assert "git --version" not in project.progress()


@pytest.mark.parametrize("is_imported", [False, True])
def test_a_nightly_job_takes_neither_the_handover_nor_a_place_in_learn(project, client, is_imported):
    project.chat().work("Page the export, and never use offsets")
    as_shipped = {"CLAUDE_CODE_ENTRYPOINT": None, CODEX_ORIGINATOR: None}
    if is_imported:
        as_shipped["MB_SESSION_CAPTURE"] = "off"
    steps = (Write(project.path / "lint.py", "x = 1\n"), Say("Clean."))
    run = client.run(project.path, "Always fix every lint warning", *steps, env=as_shipped)
    if is_imported:
        assert run.chat_id not in project.records()
        project.mb("import", client.transcript(run.chat_id))

    assert "Goal: Page the export" in run.requests[0].text and "lint warning" in project.records()[run.chat_id]
    assert "Goal: Page the export" in project.chat().start()
    learnt = project.mb("learn").stdout
    assert "never use offsets" in learnt and "lint warning" not in learnt


def test_chat_goes_from_cursor_to_claude_code_to_codex(machine, project, model):
    begun = project.chat()
    begun.prompt("Migrate the orders table")
    begun.edit("db/orders.sql")
    begun.answer("The schema is written; the backfill is not.")

    steps = (Write(project.path / "db/backfill.py", "rows = 0\n"), Shell(FAILING), Say("The backfill skips refunds."))
    claude = ClaudeCode(machine, model).run(project.path, "Write the backfill for orders", *steps)
    codex = Codex(machine, model).run(project.path, "continue", Say("Reviewed."))

    assert all(fact in claude.requests[0].text for fact in ("Migrate the orders", "db/orders.sql", "backfill is not"))
    stopped = codex.requests[0].text.partition("## Where work stopped")[2].partition("\n\n")[0]
    assert all(fact in stopped for fact in ("Write the backfill", "db/backfill.py", "test_refund", "skips refunds"))


def test_resumed_chat_adds_only_its_new_work(project, client):
    first = client.run(project.path, "Add the importer", Write(project.path / "importer.py", "a\n"))
    client.run(project.path, "Now add the exporter", Write(project.path / "exporter.py", "b\n"), resume=first.chat_id)

    assert list(project.records()) == [first.chat_id]
    assert [project.progress().count(f"Files: {name}\n") for name in ("importer.py", "exporter.py")] == [1, 1]


def test_mb_done_finds_the_chat_that_called_it(machine, project, client):
    """Another chat is the more recent one, so only the host's variable can tell."""
    launcher = machine.bundle / "scripts" / "mb"
    other = project.chat()
    payload = write(
        machine.root / "other.json", json.dumps(other.payload("beforeSubmitPrompt", prompt="Tidy the docs"))
    )
    command = f"{other.commands('beforeSubmitPrompt')[0]} < {payload}; {launcher} done --summary 'Paged the export'"
    options = {"sandbox": "danger-full-access"} if client.agent == "codex" else {}

    run = client.run(project.path, "Page the export", Shell(command), **options)

    assert "Paged the export" in project.records()[run.chat_id]
    assert "Paged the export" not in project.records()[other.id]


def test_both_skills_are_offered(project, client):
    request = client.run(project.path, "Hello there").requests[0].text
    names = ("- mb", "- memory-bank")
    assert all(name in request for name in names)


def test_users_handler_adds_context_and_a_question_stops_the_call(machine, project, client):
    write(
        machine.config / "handlers" / "mine.py",
        "from memory_bank import Reply, on\n"
        "@on('beforeSubmitPrompt')\ndef add(event): return Reply(context='The freeze ends on Friday')\n"
        "@on('beforeShellExecution')\ndef ask(event): return Reply(decision='ask', reason='Deploys need a nod')\n",
    )

    run = client.run(project.path, "Deploy it", Shell("touch deployed"))

    assert "The freeze ends on Friday" in run.requests[0].text
    assert "Deploys need a nod" in run.told and not (project.path / "deployed").exists()


def test_committed_hooks_beside_the_users_count_once(machine, project, client):
    write(
        machine.config / "handlers" / "count.py",
        "from memory_bank import on\n@on('beforeSubmitPrompt')\n"
        f"def count(event): open({str(machine.root / 'count')!r}, 'a').write('.')\n",
    )
    project.mb("install", "--project", "--agent", client.agent)
    with (machine.home / ".codex" / "config.toml").open("a") as config:
        config.write(f'\n[projects."{project.path}"]\ntrust_level = "trusted"\n')

    both = client.run(project.path, "Add the importer")
    for name in (".claude/settings.json", ".codex/hooks.json"):
        (machine.home / name).unlink()
    committed_only = client.run(project.path, "Add the exporter")

    assert [run.told.count(f"{ACTIVE} ") for run in (both, committed_only)] == [1, 1]
    assert (machine.root / "count").read_text() == ".."


def test_claude_code_is_briefed_again_after_compaction(machine, project, model):
    project.mb("task", "add", "Page the export")
    claude = ClaudeCode(machine, model)
    chat = claude.run(project.path, "Add the importer").chat_id
    claude.run(project.path, "/compact", Say("<summary>Nothing yet.</summary>"), resume=chat)

    transcript = claude.transcript(chat).read_text()
    assert "Page the export" in transcript.partition("compact_boundary")[2]


def test_claude_codes_subagent_joins_its_parent(machine, project, model):
    task = Call("Agent", {"description": "Look", "prompt": "Write it", "run_in_background": False})
    steps = (task, Write(project.path / "helper.py", "x\n"), Say("Written."), Say("All done."))
    run = ClaudeCode(machine, model).run(project.path, "Delegate the helper", *steps)

    assert list(project.records()) == [run.chat_id] and "helper.py" in project.records()[run.chat_id]
    assert ACTIVE not in run.requests[1].text.replace(f"`{ACTIVE}`", "")


def test_entries_are_still_ours_after_claude_code_rewrites_its_files(machine, model):
    claude = ClaudeCode(machine, model)
    claude.command("mcp", "add", "--scope", "user", "other", "--", "true")
    claude.command("plugin", "marketplace", "add", write(
        machine.root / "market/.claude-plugin/marketplace.json", '{"name": "m", "owner": {"name": "t"}, "plugins": []}'
    ).parents[1])  # fmt: skip

    assert "settings.json" not in machine.mb("install").stdout
    machine.mb("uninstall")

    settings = json.loads((machine.home / ".claude" / "settings.json").read_text())
    assert "hooks" not in settings and "m" in settings["extraKnownMarketplaces"]
    assert list(json.loads((machine.home / ".claude.json").read_text())["mcpServers"]) == ["other"]


def test_codex_patches_and_commands_elsewhere_are_recorded_in_the_chats_project(machine, project, model):
    project.write("sub/old.txt", "one\n")
    patch = "*** Begin Patch\n*** Update File: old.txt\n*** Move to: new.txt\n@@\n-one\n+two\n*** End Patch\n"
    steps = (
        Shell(f"cd sub && apply_patch <<'EOF'\n{patch}EOF"),
        Call("exec_command", {"cmd": "false --elsewhere", "workdir": str(machine.root / "tmp")}),
    )
    Codex(machine, model).run(project.path, "Rename the file", *steps)

    assert "Files: sub/new.txt, sub/old.txt" in project.progress()
    [record] = project.records().values()
    assert re.search(r"Failed `cd \S+ && false --elsewhere`", record)


def codex_hooks(codex, folder):
    """What Codex itself lists."""
    calls = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(folder)]}},
    ]
    command, pipes = (
        isolated(codex.argv("app-server"), codex.model),
        dict.fromkeys(("stdin", "stdout"), subprocess.PIPE),
    )
    with subprocess.Popen(command, env=client_env(codex.machine), text=True, **pipes) as server:
        server.stdin.write("".join(json.dumps(call) + "\n" for call in calls))
        server.stdin.flush()
        [listing] = next(reply for line in server.stdout if (reply := json.loads(line)).get("id") == 2)["result"][
            "data"
        ]
    assert not listing["warnings"] and not listing["errors"]
    return listing["hooks"]


def test_codex_waits_for_the_users_approval_which_survives_an_upgrade(machine, project, model):
    codex = Codex(machine, model)
    assert f"{ACTIVE} " not in codex.run(project.path, "Hello there", trust_hooks=False).told
    assert "type /hooks" in machine.mb("install").stdout

    with (machine.home / ".codex" / "config.toml").open("a") as config:
        for hook in codex_hooks(codex, project.path):
            config.write(f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')
    write(machine.config / "handlers/late.py", "from memory_bank import on\non('afterFileEdit')(lambda _: None)\n")

    assert "type /hooks" not in machine.mb("install", "--guard").stdout
    assert f"{ACTIVE} " in codex.run(project.path, "Hello there", trust_hooks=False).told


def test_codexs_approval_of_the_released_entries_survives_the_upgrade(bare_machine):
    machine, project = bare_machine, bare_machine.project()
    for released in (REPO / "tests/fixtures/installed-0.1.0/codex").iterdir():
        write(machine.home / ".codex" / released.name, released.read_text().replace("{home}", str(machine.home)))
    with MockModel() as model:
        codex = Codex(machine, model)
        with (machine.home / ".codex" / "config.toml").open("a") as config:
            for hook in codex_hooks(codex, project.path):
                config.write(f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')

        machine.mb("install")

        assert {hook["trustStatus"] for hook in codex_hooks(codex, project.path)} == {"trusted"}
        assert f"{ACTIVE} " in codex.run(project.path, "Hello there", trust_hooks=False).told


def test_claude_code_and_codex_are_told_the_brief_from_moved_folders(bare_machine):
    machine, project = bare_machine, bare_machine.project()
    machine.env |= {name: str(machine.root / name) for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME")}
    machine.mb("install")
    with MockModel() as model:
        for client in (ClaudeCode(machine, model), Codex(machine, model)):
            assert f"{ACTIVE} " in client.run(project.path, "Hello there").told
            assert "memory-bank" in client.command("mcp", "list", folder=project.path).stdout


@pytest.mark.parametrize("mode", ["deny", "ask"])
def test_the_policy_stops_a_call_and_the_model_sees_why(project, client, mode):
    rule = {"name": "no-deploys", "action": "Shell(touch:deployed)", "mode": mode, "reason": "The freeze is on"}
    write(project.bank / "policy.json", json.dumps({"rules": [rule], "permissions": {mode: ["Write(dist/**)"]}}))
    steps = (
        Shell("touch fine; sh -c 'touch deployed'"),
        Write(project.path / "dist/a.js", "x\n"),
        Shell("touch other"),
    )

    run = client.run(project.path, "Deploy it", *steps)

    assert "no-deploys: The freeze is on" in run.told and "Write(dist/**)" in run.told
    assert [name for name in ("fine", "deployed", "dist", "other") if (project.path / name).exists()] == ["other"]


@pytest.mark.parametrize("host", [ClaudeCode, Codex])
def test_a_real_transcript_is_imported_once(machine, project, host):
    steps = (Write(project.path / "cart.py", "x = 1\n"), Shell(FAILING), Say("One test fails."))
    with MockModel() as model:
        run = host(machine, model).run(project.path, "Stop the cart from double charging", *steps)

    assert [project.json("import")["imported"] for _ in range(2)] == [1, 0] and list(project.records()) == [run.chat_id]
    brief = project.chat().start()
    assert all(
        fact in brief for fact in ("Goal: Stop the cart", "changed: cart.py", "Still failing", "One test fails.")
    )


def test_codex_is_stopped_by_a_denial_for_a_server_with_a_hyphen(machine, project, model):
    write(project.bank / "policy.json", json.dumps({"permissions": {"deny": ["Mcp(my-db:dro*)"]}}))
    entry = {
        "command": sys.executable,
        "args": [str(Path(__file__).parent / "support" / "upstream.py")],
        "required": True,
        "default_tools_approval_mode": "approve",
    }
    options = [part for key, value in entry.items() for part in ("-c", f"mcp_servers.my-db.{key}={json.dumps(value)}")]
    steps = Mcp("my-db", "drop", {}), Mcp("my-db", "look", {})

    run = Codex(machine, model).run(project.path, "Tidy the database", *steps, options=options)

    received = map(json.loads, (machine.home / "upstream.jsonl").read_text().splitlines())
    assert [row["params"]["name"] for row in received if row.get("method") == "tools/call"] == ["look"]
    assert "denies Mcp(my-db:dro*)" in run.told
