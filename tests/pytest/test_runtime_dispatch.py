"""What a chat and `mb doctor` are told when hooks cannot do all of their work."""

import json
import sys

import pytest

from support import faults
from support.machine import write

pytestmark = pytest.mark.hook_errors
NOT_RECORDING = "Memory Bank is not recording this chat"
FACT = "The ledger tests need a running Postgres container."
WITHOUT_FTS5 = """
import sqlite3, sys
class Lacking(sqlite3.Connection):
    def execute(self, sql, *rest): return super().execute(sql.replace("fts5", "fts0"), *rest)
    def executescript(self, sql): return super().executescript(sql.replace("fts5", "fts0"))
connect = sqlite3.connect
sqlite3.connect = lambda *arguments, **options: connect(*arguments, factory=Lacking, **options)
if sys.argv[1] == "hook":
    from memory_bank.runtime import dispatch
    dispatch.main(sys.argv[2])
import runpy
runpy.run_module("memory_bank", run_name="__main__")
"""


def told(chat, event, prefix=(), env=None, **fields):
    payload = json.dumps(chat.payload(event, **fields))
    result = chat.machine.run(*prefix, "/bin/sh", "-c", chat.commands(event)[0], stdin=payload, env=env)
    return json.loads(result.stdout).get("additional_context", "")


def assert_warned(context, cause):
    assert context.count(NOT_RECORDING) == 1 and cause in context
    assert not any(words in context for words in ("is recorded", "are recorded", "For later chats", "first chat"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"format=1\nsession_capture=of\n", "session_capture"),
        (b"format=1\nautoload_context=perhaps\n", "autoload_context"),
        (b"format=1\nfacts=2\n", "facts"),
        (b"format=1\n# caf\xe9\n", "not UTF-8"),
        ("format=1\n".encode("utf-16"), "UTF-16"),
        (b"format=2\n", "upgrade"),
    ],
    ids=range(6),
)
def test_bad_settings(project, content, cause):
    project.mb("task", "add", "Still readable")
    project.write(".memory-bank/.mb-config", content)
    chat = project.chat()
    context = told(chat, "sessionStart")
    assert_warned(context, cause)
    assert "Still readable" in context
    assert_warned(told(chat, "beforeSubmitPrompt", prompt="Paint the fence"), cause)  # Cursor may drop the first
    assert NOT_RECORDING not in told(chat, "beforeSubmitPrompt", prompt="And the gate")
    assert not list(project.private.glob("journal/*"))


@faults.needs_mounts
@pytest.mark.parametrize(("fault", "cause"), [(faults.read_only, "Read-only"), (faults.full, "space")])
def test_a_disk_that_takes_no_writes(project, fault, cause):
    project.mb("remember", "--fact", FACT)
    context = told(project.chat(), "sessionStart", fault(project.path))
    assert_warned(context, cause)
    assert FACT in context


@faults.needs_mounts
@pytest.mark.parametrize("closed", [".", "journal"])
def test_a_private_folder_that_cannot_be_entered(project, closed):
    project.mb("task", "add", "Still readable")
    project.chat().start()
    (project.private / closed).chmod(0)
    context = told(project.chat(), "sessionStart", ["unshare", "--user"])  # there even root obeys file modes
    (project.private / closed).chmod(0o700)
    assert_warned(context, "Permission denied")
    assert "Still readable" in context


def test_a_wrong_path_variable(project):
    write(project.machine.config / "instructions.md", "- Answer in Dutch.\n")
    context = told(project.chat(), "sessionStart", env={"MB_PATH": "nowhere"})
    assert_warned(context, "MB_PATH")
    assert "Answer in Dutch." in context


def test_a_fault_that_starts_in_the_middle_of_a_chat(project):
    chat = project.chat()
    assert NOT_RECORDING not in chat.start()
    project.write(".memory-bank/.mb-config", "format=one\n")
    assert_warned(told(chat, "beforeSubmitPrompt", prompt="Paint the fence"), "format")


def test_a_fact_that_cannot_be_saved_at_first_is_saved_by_a_later_chat(project):
    write(project.private / "instructions.md", "<!-- never closed\n")
    chat = project.chat()
    chat.prompt("Fix the ledger")
    chat.answer(f"Done.\n\nFor later chats: {FACT}")
    assert FACT in "".join(project.records().values())
    write(project.private / "instructions.md", "")
    project.chat().answer("Hello.")
    assert [fact["text"] for fact in project.json("list", "facts")["facts"]] == [FACT]
    assert "".join(project.records().values()).count(FACT) == 1
    assert not list(project.private.glob("journal/*"))


def test_errors_of_another_project_are_not_this_ones_problems(machine, project):
    other = machine.project("other")
    told(other.chat(), "sessionStart", env={"MB_PATH": "nowhere"})
    assert "MB_PATH" not in project.mb("doctor").stdout
    told(project.chat(), "sessionStart", env={"MB_PATH": "elsewhere"})
    project.mb("doctor", "--fix")
    assert "nowhere" in other.mb("doctor", code=1).stdout


def test_sqlite_without_fts5(machine, project):
    def run(*arguments, **options):
        return machine.run(sys.executable, "-c", WITHOUT_FTS5, *arguments, cwd=project.path, **options)

    def hook(chat, event, **fields):
        return run("hook", event, stdin=json.dumps(chat.payload(event, **fields))).stdout

    first, second = project.chat(), project.chat()
    hook(first, "afterAgentResponse", text=f"For later chats: {FACT}")
    hook(first, "stop")
    path = project.private / "instructions.md"
    newer = [f"- Filler{number} {'x' * 20}\n  - Kind: fact\n  - Saved: 2099-01-01 10:00:00\n" for number in range(99)]
    write(path, path.read_text() + "".join(newer))
    assert FACT not in hook(second, "sessionStart")
    assert FACT in hook(second, "beforeSubmitPrompt", prompt="Why do the ledger tests not find Postgres?")
    refusal = run("recall", "ledger", code=1).stderr
    assert "FTS5" in refusal and "Traceback" not in refusal
    (machine.state / "errors.jsonl").unlink(missing_ok=True)
    assert "FTS5" in run("doctor", code=1).stdout


@pytest.mark.parametrize("event", ["preToolUse", "postToolUse", "afterFileEdit"])
def test_a_tool_hook_with_nothing_to_say_imports_neither_typing_nor_sqlite(project, event):
    chat = project.chat().work("Fill the caches")
    path = str(project.path / "a.py")
    command = chat.commands(event)[0].replace(" -I -S ", " -I -S -X importtime ")
    for tool, arguments in {"Shell": {"command": "ls src"}, "Read": {"file_path": path}}.items():
        payload = chat.payload(event, tool_name=tool, tool_input=arguments, file_path=path)
        trace = project.machine.run("/bin/sh", "-c", command, stdin=json.dumps(payload)).stderr
        imported = [line.rpartition("|")[2].strip() for line in trace.split("\n")]
        assert "memory_bank.runtime.dispatch" in imported and {"typing", "sqlite3"}.isdisjoint(imported)


def test_nothing_is_kept_of_a_thread_that_the_host_runs_for_itself(project):
    thread = project.chat()
    thread.prompt("Generate 0 to 3 hyperpersonalized suggestions for this project.")
    thread.shell("make suggestions")
    thread.answer("For later chats: Suggest a refactor.")
    thread.stop()
    told = project.chat().start()
    assert project.records() == {} and "suggest" not in told.lower()
