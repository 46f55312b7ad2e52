"""Colour and completion, on a pseudo-terminal."""

import json
import os
import re
import select
import shlex
import subprocess
from contextlib import suppress

import click
import pytest

from memory_bank.cli import common
from memory_bank.text import without_colours
from support.command_tree import every_command
from support.systems import skip_on_windows, use_home

ESCAPES = "\x1b]0;title\x07 \x1b[2J \x9b31m \x1b[8m \x1bc \x08"


def start(project, command, env):
    skip_on_windows("a pseudo-terminal")
    ours, theirs = os.openpty()
    env = project.machine.env | {"TERM": "xterm"} | env
    process = subprocess.Popen(
        command, cwd=project.path, env=env, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True
    )
    os.close(theirs)
    return process, ours


def read(screen, until=None):
    shown = b""
    with suppress(OSError):  # Linux ends a terminal's output with EIO
        while not (until and until in shown):
            assert select.select([screen], [], [], 60)[0], shown
            if not (chunk := os.read(screen, 65536)):
                break
            shown += chunk
    return shown.decode().replace("\r\n", "\n")


def on_terminal(project, *arguments, **env):
    process, screen = start(project, [*project.machine.mb_command, *arguments], env)
    shown = read(screen)
    process.wait()
    os.close(screen)
    return shown


@pytest.fixture
def filled(project):
    project.write("pay.py", "def total():\n    return 1\n")
    project.mb("note", "Totals round down", "--body", "Banks do so.", "--file", "pay.py::total")
    project.write("pay.py", "def total():\n    return 2\n")
    project.write(".memory-bank/checklist.md", "- [ ] T-001 Ship\n- [x] T-002 Plan\n\n- [ ] By hand\n")
    return project


def test_reports_are_coloured_on_a_terminal_and_say_the_same_in_a_pipe(filled):
    for arguments, painted in [
        ("--help", "\x1b[1mEvery day\x1b[0m"),
        ("recall totals", "\x1b[36m1. "),
        ("check", "\x1b[36m.memory-bank/notes/"),
        ("doctor", "\x1b[32mok\x1b[0m"),
        ("status", "\x1b[36mLast chat\x1b[0m"),
        ("list notes", "\x1b[31mstale\x1b[0m"),
        ("list tasks", "\x1b[36mT-001\x1b[0m"),
    ]:
        shown = on_terminal(filled, *arguments.split())
        piped = filled.mb(*arguments.split(), code=None).stdout
        assert painted in shown
        assert "\x1b" not in piped
        if arguments != "doctor":  # it times the hooks
            assert without_colours(shown).split() == piped.split()


def test_colour_can_be_refused_and_json_has_none(filled):
    assert "\x1b" not in on_terminal(filled, "--help", NO_COLOR="1")
    assert "\x1b" not in on_terminal(filled, "list", "tasks", TERM="dumb")
    assert "\x1b" in on_terminal(filled, "list", "tasks", NO_COLOR="")
    assert json.loads(on_terminal(filled, "list", "tasks", "--json"))["tasks"]


def test_stored_text_sends_no_escape(project):
    project.write(".memory-bank/checklist.md", f"- [ ] T-001 Refunds {ESCAPES} end\n")
    project.write(".memory-bank/notes/refunds.md", f"# Refunds {ESCAPES}\n\nRefunds {ESCAPES} end\n")
    for arguments in ("list tasks", "task list --json", "recall refunds", "show refunds", "status", "task done 1"):
        shown = on_terminal(project, *arguments.split(), NO_COLOR="1")
        assert "Refunds" in shown
        assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", shown), arguments


def test_json_keeps_its_values(capsys):
    command = click.command()(common.json_option(lambda: common.report(["é" + ESCAPES], "")))
    command(["--json"], standalone_mode=False)
    encoded = capsys.readouterr().out.removesuffix("\n")
    assert encoded.isprintable()
    assert json.loads(encoded) == ["é" + ESCAPES]


def completions(project, line, cwd=None):
    words = line.split(" ")
    env = {"_MB_COMPLETE": "bash_complete", "COMP_WORDS": "\n".join(words), "COMP_CWORD": str(len(words) - 1)}
    result = project.mb(env=env, cwd=cwd or project.path)
    assert result.stderr == ""
    return [row.removeprefix("plain,") for row in result.stdout.split()]


def test_tab_in_bash_completes_each_kind_of_id(filled):
    if filled.machine.run("sh", "-c", "/bin/bash -c 'complete -o nosort mb'", code=None).returncode:
        pytest.skip("completion needs bash 4.4, and this one is older")
    note = next((filled.bank / "notes").glob("*.md")).stem
    rule = filled.json("remember", "Open pull requests as drafts")["id"]
    filled.write(".memory-bank/backlog.md", "### I-007 — Cache\n\n### ADR-004 — Postgres\n")
    filled.write(".memory-bank/plans/2026-01-05_feature_gift-cards.md", "# Plan\n")
    filled.write(".git/memory-bank/sessions/7c1e52ab-0001.md", "")
    launcher = filled.write("../bin/mb", f'#!/bin/sh\nexec {shlex.join(map(str, filled.machine.mb_command))} "$@"\n')
    launcher.chmod(0o755)
    process, screen = start(filled, ["bash", "--norc", "-i"], {"PATH": f"{launcher.parent}:/usr/bin:/bin"})
    try:
        os.write(screen, b'eval "$(mb completion bash)"; echo re""ady\n')
        read(screen, until=b"ready")
        for typed, completed in [
            ("reca", "recall"),
            ("forget 7c", "forget 7c1e52ab-0001"),
            ("confirm round-d", f"confirm {note}"),
            (f"remember x --supersedes {rule[:2]}", f"remember x --supersedes {rule}"),
            ("task done t-", "task done T-001"),
            ("show I-", "show I-007"),
            ("idea rem", "idea remove"),
            ("idea remove ", "idea remove I-007"),
            ("task reopen ", "task reopen T-002"),
            ("told ", "told 7c1e52ab-0001"),
            ("edit gift", "edit plans/2026-01-05_feature_gift-cards.md"),
            ("show AD", "show ADR-004"),
            ("run gift", "run 2026-01-05_feature_gift-cards"),
            ("why pa", "why pay.py"),
        ]:
            # Ctrl-A goes back to put `echo` in front, so the completed line is printed and not run.
            os.write(screen, f'mb {typed}\t\x01echo "<"\x05 ">"EOL\n'.encode())
            assert f"<mb {completed} >EOL" in read(screen, until=b">EOL")
    finally:
        process.kill()
        process.wait()
        os.close(screen)


def test_completion_offers_the_calls_that_can_be_answered(project, monkeypatch):
    from memory_bank import ToolCall
    from memory_bank.guard import approvals

    use_home(monkeypatch, project.machine.home)
    call = ToolCall(kind="shell", name="Shell", command="make deploy")
    waiting = approvals.request(call, agent="cursor", rule="ask", project=str(project.path))
    assert completions(project, "mb approvals approve ") == [waiting.id]
    assert completions(project, "mb approvals revoke ") == []
    project.mb("approvals", "approve", waiting.id)
    assert completions(project, "mb approvals revoke ") == [waiting.id]


def test_completion_is_quiet_without_a_bank_and_offers_no_shell_syntax(project):
    for name in ("plain", "$(date)", "a b", "a;b", "*", "-rf", "x\x1b[2J"):
        project.write(f".memory-bank/notes/{name}.md", "# Note\n")
    assert completions(project, "mb confirm ") == ["plain"]
    assert completions(project, "mb show ", cwd=project.machine.home) == []


def test_every_parameter_that_takes_an_id_completes():
    takers = [
        (name, param)
        for name, command in every_command().items()
        for param in command.params
        if (param.metavar or param.human_readable_name).strip("[].") in ("ID", "PLAN", "TASK", "CHAT")
    ]
    assert len(takers) > 10
    assert [name for name, param in takers if not param._custom_shell_complete] == []
