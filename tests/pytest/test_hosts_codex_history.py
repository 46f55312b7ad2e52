"""`mb import` of Codex's rollouts: the user's words, the outcomes of commands, patches, subagents and forks."""

import json
import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_bank.chats.journal import NO_OUTPUT
from memory_bank.hosts import codex_history
from memory_bank.hosts.histories import Rows
from memory_bank.text.host_formats import without_patches
from support.clients import Codex
from support.machine import write
from support.mock_model import Call, FindTools, MockModel, Say, Shell, Write
from support.rollouts import call, event, exited, message, patch, poll, rollout, running, shell

ASKED = message("user", "Fix the refunds")
APPLIED = "Success. Updated the following files:\nA a.py\n"
IDE_PREAMBLE = "# Context from my IDE setup:\n\n## Active selection of the file:\nFILE-CONTENT\n\n"
REQUEST = "## My request for Codex:\n"


@pytest.fixture
def project(bare_machine):
    return bare_machine.project()


@pytest.fixture
def uncommitted(bare_machine):
    """A project with no commit after its chats, which would silence their failures."""
    return bare_machine.project(git=False)


def imported(project, *steps):
    rollout(project.machine, project.path, "chat", *steps)
    assert project.json("import")["imported"] == 1
    return project.records()["chat"]


def work(record):
    return re.findall(r"(?m)^- (.+)", record)


def said(record, heading):
    return re.findall(rf"(?m)^## {heading} .*\n\n> (.+)", record)


def test_only_the_users_words_are_prompts(project):
    record = imported(
        project,
        message("user", "# AGENTS.md instructions for shop\n\nFILE-CONTENT"),
        message("user", f"{IDE_PREAMBLE}{REQUEST}Fix the refunds"),
        message("user", '<subagent_notification>\n{"status": "FILE-CONTENT"}\n</subagent_notification>'),
        message("user", f"# Files mentioned by the user:\n\n## FILE-CONTENT.md\n\n{REQUEST}Read the spec"),
        message("user", f"{IDE_PREAMBLE}{REQUEST}FILE-CONTENT, still selected\n\n{REQUEST}Explain this heading"),
        message("user", IDE_PREAMBLE),
        message("user", "# Plan\nMy own heading"),
    )
    assert said(record, "Prompt") == ["Fix the refunds", "Read the spec", "Explain this heading", "# Plan"]
    assert 'goal: "Fix the refunds"' in record and "FILE-CONTENT" not in record


def test_only_a_turns_last_words_are_its_answer(project):
    record = imported(
        project,
        ASKED,
        message("assistant", "I will look first."),
        shell("ls", exited(0)),
        message("assistant", "Refunds round down."),
        message("user", "Make them round up"),
        message("assistant", "Nearly there.", phase="commentary"),
        message("assistant", "<subagent_notification>Done</subagent_notification>"),
        message("assistant", "They round up.", phase="final_answer"),
    )
    assert said(record, "Answer") == ["Refunds round down.", "They round up."]


def test_a_failure_that_arrives_through_a_poll_is_the_commands_own(uncommitted):
    record = imported(
        uncommitted,
        ASKED,
        shell("pytest", running(7, "FAILED test_refund\n"), workdir="api"),
        shell("make lint", running(8)),
        poll(7, running(7)),
        poll(7, "write_stdin failed: stdin is closed"),
        poll(8, exited(0)),
        poll(7, exited(1, "1 failed\n")),
    )
    assert work(record) == ["Passed `make lint`", "Failed `cd api && pytest`"]
    assert "FAILED test_refund" in record
    assert re.search(r"Still failing.*`cd api && pytest`", uncommitted.mb("context").stdout)


def test_a_refused_stopped_or_background_command_neither_passes_nor_fails(uncommitted):
    record = imported(
        uncommitted,
        ASKED,
        shell("make test-a", 'exec_command failed: CreateProcess { message: "Rejected(\\"rejected by user\\")" }'),
        shell("make test-b", "Command blocked by PreToolUse hook: not today"),
        shell("make test-c", running(1)),
        poll(1, exited(130), chars="\x03"),
        shell("make test-d", running(2, "Process exited with code 1\n")),
        message("assistant", "It is still running."),
    )
    assert work(record) == ["Refused `make test-a`", "Refused `make test-b`", "Ran `make test-c`", "Ran `make test-d`"]
    assert record.count(NO_OUTPUT) == 2 and "Still failing" not in uncommitted.mb("context").stdout


def test_a_background_command_gets_its_outcome_when_a_later_turn_learns_it(project):
    steps = (ASKED, shell("pytest", running(1)), message("assistant", "Running."), event("task_complete"))
    assert work(imported(project, *steps)) == ["Ran `pytest`"]
    rollout(project.machine, project.path, "chat", *steps, message("user", "And now?"), poll(1, exited(1, "1 failed")))
    project.mb("import")
    assert work(project.records()["chat"]) == ["Ran `pytest`", "Failed `pytest`"]


def test_a_patch_gives_its_files_and_not_its_contents_however_it_was_sent(project):
    wrapped = json.dumps({"output": APPLIED, "metadata": {"exit_code": 0}})
    script_done = [{"type": "input_text", "text": "Script completed\nOutput:\n"}]
    record = imported(
        project,
        ASKED,
        call("apply_patch", patch("tool.py"), f"Exit code: 0\nOutput:\n{APPLIED}"),
        call("exec", f"await tools.apply_patch({json.dumps(patch('script.py'))});", script_done),
        call("exec", f"const change = `{patch('template.py')}`;\nawait tools.apply_patch(change);", script_done),
        shell(f"cd web && apply_patch <<'EOF'\n{patch('here.py')}\nEOF", f"Output:\nExit code: 0\nOutput:\n{APPLIED}"),
        call("shell", {"command": ["apply_patch", patch("argv.py")], "workdir": "api"}, wrapped),
        call("shell", {"command": ["bash", "-lc", f"apply_patch <<EOF\n{patch('bash.py')}\nEOF"]}, wrapped),
        shell(f"apply_patch '{patch('first.py')}' && pytest", exited(1, f"{APPLIED}1 failed")),
    )
    names = ("tool.py", "script.py", "template.py", "web/here.py", "api/argv.py", "bash.py", "first.py")
    assert work(record) == [*(f"Edited `{name}`" for name in names), "Failed `apply_patch '…' && pytest`"]
    assert "FILE-CONTENT" not in record


def test_a_patch_counts_wherever_it_stands_in_a_command(project):
    record = imported(
        project,
        ASKED,
        shell(f"mkdir -p web && cd web && apply_patch <<'EOF'\n{patch('a.py')}\nEOF", exited(0, APPLIED)),
        shell(f"set -e\ncat > p <<'EOF'\n{patch('b.py')}\nEOF\napply_patch < p", exited(0, APPLIED)),
    )
    assert "Edited `web/a.py`" in record and "Edited `b.py`" in record and "FILE-CONTENT" not in record


def test_a_patch_that_did_not_go_in_edits_nothing(project):
    record = imported(
        project,
        ASKED,
        call("apply_patch", patch("a.py"), "apply_patch verification failed: no such lines"),
        call("apply_patch", patch("b.py"), "patch rejected by user"),
        call("exec", f"await tools.apply_patch({json.dumps(patch('c.py'))})", "Script failed\nOutput:\n"),
        shell(f"apply_patch '{patch('d.py')}'; true", exited(0, "apply_patch: command not found")),
        shell(f"cat > later.patch <<'EOF'\n{patch('e.py')}\nEOF", exited(0)),
    )
    assert "Edited" not in record and "FILE-CONTENT" not in record


def test_subagents_join_the_chat_at_the_top(project):
    spawned = {"subagent": {"thread_spawn": {"parent_thread_id": "child"}}}
    linted = shell("make lint", exited(0))
    place = (project.machine, project.path)
    rollout(*place, "chat", ASKED, linted)
    task = message("user", "AGENTS-WORDS")
    edit = call("apply_patch", patch("child.py"), APPLIED)
    report = message("assistant", "AGENTS-WORDS")
    rollout(*place, "child", ASKED, linted, task, edit, report, hour=11, parent_thread_id="chat")
    rollout(*place, "grandchild", task, shell("pytest", exited(0)), hour=12, source=spawned)
    project.mb("import")
    records = project.records()
    assert list(records) == ["chat"] and "AGENTS-WORDS" not in records["chat"]
    assert work(records["chat"]) == ["Passed `make lint`", "Edited `child.py` (subagent)", "Passed `pytest` (subagent)"]
    assert project.json("import")["updated"] == 0 and project.records() == records


def test_a_fork_keeps_only_its_own_turns(project):
    shared = (ASKED, shell("make lint", exited(0)), message("assistant", "Fixed."))
    rollout(project.machine, project.path, "chat", *shared, message("user", "Now the invoices"))
    own = message("user", "Try it another way")
    rollout(project.machine, project.path, "fork", *shared, own, hour=11, forked_from_id="chat")
    project.mb("import")
    records = project.records()
    assert said(records["chat"], "Prompt") == ["Fix the refunds", "Now the invoices"]
    assert (said(records["fork"], "Prompt"), work(records["fork"])) == (["Try it another way"], [])


def test_a_fork_knows_a_parent_whose_file_was_renamed(project):
    shared = (ASKED, message("assistant", "Fixed."))
    parent = rollout(project.machine, project.path, "chat", *shared)
    parent.rename(parent.with_name("refunds.jsonl"))
    own = message("user", "Try it another way")
    rollout(project.machine, project.path, "fork", *shared, own, hour=11, forked_from_id="chat")
    project.mb("import")
    assert said(project.records()["fork"], "Prompt") == ["Try it another way"]


EARLIER_RECORD = """\
---
session_id: chat
host: codex
started: "2025-12-02 10:00"
updated: "2025-12-02 10:00"
capture: "{\\"imported\\":6}"
---

# Chat chat

## Prompt · 2025-12-02 10:00

> Fix the refunds

## Answer · 2025-12-02 10:00

> I will look first.

### Work · 2025-12-02 10:00

- Ran `pytest`
- Passed `apply_patch *** Begin Patch ⏎ *** Add File: a.py ⏎ +FILE-CONTENT ⏎ *** End Patch`

My own remark.

## Prompt · 2025-12-02 10:00

> <subagent_notification>Done</subagent_notification>

## Answer · 2025-12-02 10:00

> One test fails.

Closed.
"""


def test_an_earlier_releases_record_keeps_its_entries_and_gets_those_that_it_missed(project):
    write(project.private / "sessions/chat.md", EARLIER_RECORD)
    steps = (
        ASKED,
        message("assistant", "I will look first."),
        shell("pytest", running(1)),
        poll(1, exited(1, "1 failed")),
        call("shell", {"command": ["apply_patch", patch("a.py")]}, f"Exit code: 0\nOutput:\n{APPLIED}"),
        message("user", "<subagent_notification>Done</subagent_notification>"),
        message("assistant", "One test fails."),
    )
    rollout(project.machine, project.path, "chat", *steps)
    assert project.json("import")["updated"] == 1
    record = project.records()["chat"]
    assert record.replace("- Edited `a.py`\n", "").endswith(EARLIER_RECORD.partition("# Chat")[2])
    assert "Edited `a.py`" in work(record)


@pytest.mark.clients
def test_the_real_codex_gives_one_record_through_hooks_and_through_import(machine, project):
    def wait_for_command(request):
        session = int(re.findall(r"session ID (\d+)", request.text)[-1])
        return Call("write_stdin", {"session_id": session, "chars": "\n", "yield_time_ms": 30_000})

    def wait_for_subagent(request):
        return Call("wait_agent", {"targets": re.findall(r'"agent_id":"([^"]+)"', request.text)}, "multi_agent_v1")

    def respond(request):
        prompts = [item for item in request.body["input"] if item.get("role") == "user"]
        step = (subagents if "AGENTS-WORDS" in json.dumps(prompts[-1]) and subagents else parents).pop(0)
        return step(request) if callable(step) else step

    subagents = [Write("child.py", "FILE-CONTENT"), Say("Written.")]
    parents = [
        Call("exec_command", {"cmd": "sh slow.sh", "tty": True, "yield_time_ms": 250}),
        wait_for_command,
        Shell(f"cd web && apply_patch <<'EOF'\n{patch('here.py')}\nEOF"),
        Shell(f"apply_patch '{patch('argv.py')}'; false"),
        Call("exec", f"await tools.apply_patch({json.dumps(patch('script.py'))})"),
        FindTools("spawn agent"),
        Call("spawn_agent", {"message": "AGENTS-WORDS", "fork_context": True}, "multi_agent_v1"),
        wait_for_subagent,
        Say("One test fails."),
    ]
    project.write("web/slow.sh", "")
    project.write("slow.sh", "read line; echo 'FAILED test_refund'; exit 3\n")
    machine.mb("install", "--agent", "codex")
    with MockModel(respond=respond) as model:
        prompt = f"{IDE_PREAMBLE}{REQUEST}Fix the refunds"
        Codex(machine, model).run(project.path, prompt, options=["-c", "features.code_mode=true"])
    machine.wait_for_refresh()
    [from_hooks] = project.records().values()
    shutil.rmtree(project.private)
    project.mb("import")
    [from_import] = project.records().values()

    expected = {"Failed `sh slow.sh`", "Edited `web/here.py`", "Edited `script.py`", "Edited `child.py` (subagent)"}
    assert work(from_import) == work(from_hooks) and expected < set(work(from_hooks))
    for record in (from_hooks, from_import):
        assert said(record, "Prompt") + said(record, "Answer") == ["Fix the refunds", "One test fails."]
        assert "FILE-CONTENT" not in record and "AGENTS-WORDS" not in record


def test_hooks_take_the_files_and_not_the_contents_of_a_patch_in_an_argument(machine, project):
    machine.mb("install", "--agent", "codex")
    payload = {
        "hook_event_name": "PostToolUse",
        "session_id": "chat",
        "cwd": str(project.path),
        "tool_name": "Bash",
        "tool_use_id": "call_1",
        "tool_input": {"command": f"apply_patch '{patch('a.py')}'"},
        "tool_response": APPLIED,
    }
    hooks = json.loads((machine.home / ".codex/hooks.json").read_text())["hooks"]
    for name in ("PostToolUse", "Stop"):
        command = hooks[name][0]["hooks"][0]["command"]
        machine.run("sh", "-c", command, stdin=json.dumps(payload | {"hook_event_name": name}), cwd=project.path)
    assert work(project.records()["chat"]) == ["Edited `a.py`", "Ran `apply_patch '…'`"]


@given(st.integers(0, 255), st.lists(st.sampled_from([exited(9), running(3), "Rejected(", "Exit code: 4\n", "{"])))
def test_nothing_that_a_command_prints_changes_its_outcome(code, printed):
    assert codex_history.parse_result(exited(code, "".join(printed))) == codex_history.Result("".join(printed), code)


@given(st.lists(st.sampled_from(["*** End Patch", "*** Begin Patch", "'", "<<EOF", "FILE-CONTENT"])))
def test_nothing_in_a_patch_is_left_in_its_command(added):
    body = "".join(f"+{line}\n" for line in added)
    command = f"apply_patch '*** Begin Patch\n*** Add File: a\n{body}*** End Patch' && make"
    assert without_patches(command) == "apply_patch '…' && make"


ODD = st.sampled_from([None, 3, True, "", "x\0", "{", [], [3], ["sh"], {}, {"type": []}, {"a": 3}])


@given(st.data())
def test_a_field_of_another_type_stops_no_import(tmp_path_factory, data):
    command = {"type": "CommandExecution", "id": "c", "command": ["ls"], "cwd": "/", "exit_code": 0, "parsed_cmd": []}
    rows = [
        ("session_meta", {"id": "chat", "cwd": "/", "git": {}, "source": "cli", "parent_thread_id": ""}),
        *message("user", "Fix the refunds"),
        *shell("pytest", running(1)),
        *poll(1, exited(1)),
        *event("patch_apply_end", call_id="p", changes={"a.py": {"type": "add"}}, success=True),
        ("event_msg", command),
    ]
    for _, payload in data.draw(st.permutations(rows))[:3]:
        payload[data.draw(st.sampled_from(sorted(payload)))] = data.draw(ODD)
    rows += message("user", "The last prompt")
    lines = "".join(json.dumps({"type": kind, "payload": payload}) + "\n" for kind, payload in rows)
    [chat] = codex_history.HISTORY.chats(Rows(str(write(tmp_path_factory.getbasetemp() / "odd.jsonl", lines))))
    assert list(chat.entries)[-1].text == "The last prompt"


@pytest.mark.parametrize("was_imported", [False, True])
@pytest.mark.parametrize("counts", [[2], [1, 1]])
def test_turns_that_were_rolled_back_are_left_out(project, counts, was_imported):
    steps = [ASKED, message("assistant", "Fixed.")]
    for words in ("UNDONE one", "UNDONE two"):
        context = message("user", "<environment_context>shop</environment_context>")
        steps += [context, message("user", words), shell(f"make {words}", exited(0)), message("assistant", words)]
    if was_imported:
        imported(project, *steps)
    steps += [event("thread_rolled_back", num_turns=count) for count in counts]
    rollout(project.machine, project.path, "chat", *steps, message("user", "Fix the tax"))
    project.mb("import")
    record = project.records()["chat"]
    assert (said(record, "Prompt"), said(record, "Answer")) == (["Fix the refunds", "Fix the tax"], ["Fixed."])
    assert "UNDONE" not in record


def test_a_background_thread_is_no_chat(project):
    asked = message("user", "Generate 0 to 3 hyperpersonalized suggestions for this project")
    rollout(project.machine, project.path, "chat", asked, shell("make", exited(2)), message("assistant", "[]"))
    project.mb("import")
    assert project.records() == {}
