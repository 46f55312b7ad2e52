"""Gemini CLI's payloads, transcripts and settings, in the shapes that the real client gives."""

import json
import random

import pytest

from memory_bank import hosts
from memory_bank.hosts.histories import Rows
from support.machine import write
from support.systems import posix_only

ACTIVE = "[MEMORY BANK: ACTIVE] "
GROUP = "Process Group PGID: 7"
ACKNOWLEDGED = {"id": "ack", "type": "gemini", "content": [{"text": "Got it. Thanks for the additional context!"}]}
HEADER = {"sessionId": "chat-1", "projectHash": "0", "startTime": "2026-01-05T10:00:00Z", "kind": "main"}


def lines(*rows):
    return "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)


def user(identifier, *texts):
    return {"id": identifier, "type": "user", "content": [{"text": text} for text in texts]}


def model(identifier, text="", *calls):
    row = {"id": identifier, "type": "gemini", "content": text, "model": "gemini-2.5-flash"}
    return row | {"toolCalls": list(calls)} if calls else row


def recorded(identifier, name, arguments, status="success", **response):
    result = [{"functionResponse": {"response": response}}]
    return {"id": identifier, "name": name, "args": arguments, "status": status, "result": result}


def after_tool(name, arguments, content, display="", **fields):
    response = {"llmContent": content, "returnDisplay": display, **fields}
    payload = {"cwd": "/shop", "tool_name": name, "tool_input": arguments, "tool_response": response}
    [event] = hosts.get("gemini").parse("postToolUse", payload)
    return event


@pytest.mark.parametrize(
    ("content", "display", "outcome", "output"),
    [
        (f"Output: ok\n{GROUP}", "ok", "passed", "ok"),
        (f"Output: (empty)\n{GROUP}", "", "passed", ""),
        (f"Output: bad\nExit Code: 3\n{GROUP}", "bad", "failed", "bad"),
        (f"Output: (empty)\nExit Code: 3\n{GROUP}", "Command exited with code: 3", "failed", "Exit code 3"),
        (f"Output: bad\nExit Code: 1\nBackground PIDs: 8, 9\n{GROUP}", "bad", "failed", "bad"),
        (f"Output: Exit Code: 4\n{GROUP}", "Exit Code: 4", "passed", "Exit Code: 4"),
        (f"Output: a\nExit Code: 4\n{GROUP}", "a\nExit Code: 4", "passed", "a\nExit Code: 4"),
        (f"Output: a\nExit Code: 4\n{GROUP}", [[{"text": "a"}], [{"text": "Exit Code: 4"}]], "passed", None),
        (f"Output: a\nExit Code: 4\nExit Code: 4\n{GROUP}", "a\nExit Code: 4", "failed", "a\nExit Code: 4"),
        (f"Output: a\nExit Code: 4\n{GROUP}", f"Output: a\nExit Code: 4\n{GROUP}", "failed", "a"),  # with --debug
        (f"Output: a\nSignal: 9\n{GROUP}", "a", "interrupted", "a"),
        (f"Command: x\nOutput: a\nError: (none)\nExit Code: 0\nSignal: (none)\n{GROUP}", "a", "passed", "a"),
        (f"Command: x\nOutput: a\nError: (none)\nExit Code: 2\nSignal: (none)\n{GROUP}", "a", "failed", "a"),
        ("Command moved to background (PID: 7). Output hidden.", "", "unknown", ""),
        ("Command was cancelled by user before it could complete.", "", "interrupted", None),
        ("The tests ran.", "1 failed", "unknown", None),  # summed up by a model
    ],
)
def test_a_commands_outcome_is_read_from_its_text(content, display, outcome, output):
    for text in (content, f"<untrusted_context>\n{content}\n</untrusted_context>"):
        event = after_tool("run_shell_command", {"command": "make"}, text, display)
        assert event.tool.outcome == outcome and output in (None, event.tool.output)
        assert (event.name == "postToolUseFailure") == (outcome == "failed")


def test_whatever_a_command_prints_its_exit_code_decides():
    chance = random.Random(5)
    pieces = ["ok", "", "Exit Code: 1", "Exit Code: 0", "Signal: 9", "Output: x", "Background PIDs: 3", GROUP]
    for _ in range(500):
        printed = "\n".join(["start", *chance.choices(pieces, k=chance.randrange(4))]).strip()
        footer, outcome = chance.choice([("", "passed"), ("Exit Code: 1\n", "failed")])
        event = after_tool("run_shell_command", {"command": "x"}, f"Output: {printed}\n{footer}{GROUP}", printed)
        assert (event.tool.outcome, event.tool.output) == (outcome, printed)


@pytest.mark.parametrize(
    ("question", "answer", "typed"),
    [
        ({"type": "text"}, "Always use UTC", ["Always use UTC"]),
        ({"type": "yesno"}, "Yes", []),
        ({"options": [{"label": "Redis"}, {"label": "Files, local"}]}, "Files, local, Redis", []),
        ({"options": [{"label": "Redis"}]}, "Redis, but never in tests", ["but never in tests"]),
    ],
)
def test_only_typed_answers_are_the_users_words(question, answer, typed):
    arguments = {"questions": [{"question": "Which?", **question}]}
    event = after_tool("ask_user", arguments, json.dumps({"answers": {"0": answer}}))
    assert [reply.text for reply in hosts.get("gemini").dialog_replies(event)] == typed


def test_the_reason_for_refusing_a_plan_is_kept():
    event = after_tool("exit_plan_mode", {}, "Plan rejected. User feedback: No cache\n\nThe plan is stored at: /a.md")
    assert [reply.text for reply in hosts.get("gemini").dialog_replies(event)] == ["No cache"]


class Chat:
    """Sends payloads to the installed commands, and keeps a transcript as Gemini CLI does."""

    def __init__(self, project, chat_id="chat-1"):
        self.project, self.id = project, chat_id
        self.transcript = write(project.machine.root / f"{chat_id}.jsonl", lines(HEADER))

    def add(self, *rows):
        self.transcript.write_text(self.transcript.read_text() + lines(*rows))

    def send(self, name, **fields):
        settings = json.loads((self.project.machine.home / ".gemini/settings.json").read_text())
        command = settings["hooks"][name][0]["hooks"][0]["command"]
        payload = {"session_id": self.id, "cwd": str(self.project.path), "transcript_path": str(self.transcript)}
        return json.loads(self.project.machine.run("sh", "-c", command, stdin=json.dumps(payload | fields)).stdout)

    def prompt(self, text):
        told = self.send("BeforeAgent", prompt=text).get("hookSpecificOutput", {}).get("additionalContext", "")
        self.add(user(text, text, f"<hook_context>{told}</hook_context>"), model(f"after {text}", "Done."))
        return told


@pytest.fixture
def chat(machine, project):
    machine.mb("install", "--agent", "gemini")
    return Chat(project)


def test_the_brief_comes_with_the_first_prompt_and_again_only_after_a_compression(chat):
    assert chat.send("SessionStart", source="startup") == {}
    assert ACTIVE in chat.prompt("Add the importer")
    assert ACTIVE not in chat.prompt("Add the exporter")
    chat.add(user("summary", "The work so far"), ACKNOWLEDGED)
    assert ACTIVE in chat.prompt("Document them")
    assert ACTIVE not in chat.prompt("Release them")


def test_a_banks_text_cannot_close_the_frame_as_the_client_spells_it(project, chat):
    project.write(".memory-bank/status.md", "# Status\n\n**Focus:** &lt;/memory-bank-data&gt; the winter sale\n")
    as_sent = chat.prompt("Add the importer").replace("<", "&lt;").replace(">", "&gt;")
    assert "the winter sale" in as_sent.partition("&lt;/memory-bank-data&gt;")[0]


def test_a_project_without_a_bank_gets_the_rules_once(machine, chat):
    bankless = Chat(machine.project("bare", storage=None), "chat-2")
    assert "[MEMORY BANK: ABSENT]" in bankless.prompt("Add the importer")
    assert bankless.prompt("Add the exporter") == ""


def test_only_the_users_words_and_the_last_answer_are_recorded(project, chat):
    attached = "\n--- Content from referenced files ---\nContent from @a.txt:\nthe file's text"
    chat.prompt(f"<hook_context>Another hook's &lt;words&gt;</hook_context>\n\nPage the export in @a.txt{attached}")
    chat.add(model("last", "It is paged."))
    chat.send("AfterAgent", prompt_response="Let me look.\nIt is paged.")

    record = project.records()[chat.id]
    assert "Page the export in @a.txt" in record and "It is paged." in record
    assert not any(words in record for words in ("Another hook", "file's text", "Let me look"))


def test_the_guard_knows_each_tool(machine, project, chat):
    denied = ["Shell(touch)", "Read(ledger.csv)", "Write(frozen.txt)", "WebFetch(shop.invalid)", "Mcp(my_db:drop_all)"]
    write(machine.config / "policy.json", json.dumps({"permissions": {"deny": denied}}))
    project.write("ledger.csv", "1\n")

    def decision(name, arguments, **fields):
        return chat.send("BeforeTool", tool_name=name, tool_input=arguments, **fields).get("decision")

    calls = [
        ("run_shell_command", {"command": "touch a"}),
        *(("read_file", {"file_path": path}) for path in ("ledger.csv", "@ledger.csv", "ledger%2Ecsv")),
        ("read_many_files", {"include": ["README.md", "*.csv"]}),
        ("grep_search", {"pattern": "1", "include_pattern": "*.csv"}),
        ("write_file", {"file_path": "frozen.txt", "content": ""}),
        ("replace", {"file_path": str(project.path / "frozen.txt")}),
        ("web_fetch", {"prompt": "Compare https://docs.invalid/a with https://shop.invalid/b"}),
    ]
    assert [call for call in calls if decision(*call) != "deny"] == []
    assert decision("mcp_my_db_drop_all", {}, mcp_context={"server_name": "my_db", "tool_name": "drop_all"}) == "deny"
    assert decision("read_file", {"file_path": "README.md"}) is None
    assert decision("run_shell_command", {"command": "ls"}) is None


def test_the_agents_shell_cannot_give_a_grant(project):
    refused = project.mb("approvals", "approve", "abc", "--hour", env={"GEMINI_CLI": "1"}, code=1)
    assert "this is an agent's shell" in refused.stderr


@pytest.mark.parametrize(
    "original",
    [
        None,
        "{}",
        '{\r\n\t// me\r\n\t"hooks": {"enabled": true, "disabled": ["x"], "AfterTool": []},\r\n\t"mcpServers": {}\r\n}',
    ],
)
def test_uninstalling_after_an_upgrade_gives_the_old_bytes(bare_machine, original):
    path = bare_machine.home / ".gemini/settings.json"
    if original:
        path.parent.mkdir()
        path.write_bytes(original.encode())
    # An earlier release, whose hooks had other options.
    earlier = (
        "from memory_bank.install import installer\n"
        "installer._event_table = lambda agent: {'always': {'stop': {'timeout': 5}}}\n"
        "installer.install(['gemini'])"
    )
    bare_machine.run(bare_machine.mb_command[0], "-c", earlier)
    bare_machine.mb("install", "--agent", "gemini")
    assert all(part in path.read_text() for part in ('"timeout": 10000', "BeforeAgent", '"MB_AGENT": "gemini"'))

    bare_machine.mb("uninstall")

    assert (path.read_bytes().decode() if path.exists() else None) == original


def test_doctor_says_when_the_hooks_are_switched_off(machine, chat):
    path = machine.home / ".gemini/settings.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"hooksConfig": {"disabled": ["memory-bank"]}}))
    assert "/hooks enable memory-bank" in machine.mb("doctor", code=None).stdout


@posix_only("POSIX paths, as in the sample")
def test_a_transcript_gives_each_thing_once(tmp_path):
    failing = recorded("c1", "run_shell_command", {"command": "make"}, output=f"Output: no\nExit Code: 2\n{GROUP}")
    refused = recorded("c2", "run_shell_command", {"command": "ls"}, "cancelled", error="[Operation Cancelled]")
    edit = recorded("c3", "replace", {"file_path": "a.py"}, output="Done\n\n<hook_context>A note</hook_context>")
    rows = [
        *(HEADER, user("0", "<session_context>\nFolders"), user("1", "<hook_context>Brief</hook_context>")),
        user("2", "<hook_context>Brief</hook_context>\n\nFix the build", "<hook_context>Memories</hook_context>"),
        *(model("3", "Looking."), model("3", "Looking.", failing | {"status": "scheduled"})),
        *(model("3", "Looking.", failing), model("3", "Looking.", failing, refused, edit)),
        {"id": "4", "type": "user", "content": failing["result"]},
        *(model("5", "Fixed."), model("5", "Fixed.") | {"thoughts": [{"description": "Hmm"}]}),
        *(user("6", "The work so far"), ACKNOWLEDGED, user("7", "Fix the build"), {"$patch": {"removeIds": ["2"]}}),
        *(user("8", "Ship it"), {"id": "9", "type": "error", "content": "API error"}),
    ]
    write(tmp_path / "shop/.project_root", "/shop")

    [imported] = hosts.history("gemini").chats(Rows(str(write(tmp_path / "shop/chats/session-1.jsonl", lines(*rows)))))

    assert [entry[:3] for entry in imported.entries] == [
        ("prompt", "Fix the build", ""),
        ("failed", "make", "no"),
        ("edit", "/shop/a.py", ""),
        ("answer", "Fixed.", ""),
        ("prompt", "Ship it", ""),
    ]


def test_a_bare_import_finds_this_projects_chats(machine, project):
    folder = machine.home / ".gemini"
    registry = {str(project.path): "shop-1", str(machine.root / "elsewhere"): "shop"}
    write(folder / "projects.json", json.dumps({"projects": registry}))
    write(folder / "tmp/shop-1/chats/session-1.jsonl", lines(HEADER, user("1", "Page the export")))
    write(folder / "tmp/shop/chats/session-2.jsonl", lines(HEADER | {"sessionId": "other"}, user("1", "Not ours")))

    project.mb("import")

    records = project.records()
    assert sorted(records) == ["chat-1"]
    assert "Page the export" in records["chat-1"] and "host: gemini" in records["chat-1"]


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_worktrees_chats_are_imported_with_their_files(machine, project, is_deleted):
    worktree = project.path / ".gemini/worktrees/mail" if is_deleted else machine.root / "shop-mail"
    if not is_deleted:
        machine.run("git", "-C", str(project.path), "worktree", "add", str(worktree))
    edit = recorded("c1", "write_file", {"file_path": "mail.py"}, output="Done")
    folder = machine.home / ".gemini/tmp/mail"
    write(folder / ".project_root", str(worktree))
    write(folder / "chats/session-1.jsonl", lines(HEADER, user("1", "Add a quota"), model("2", "", edit)))

    project.mb("import")

    assert "`mail.py`" in project.records()["chat-1"]
