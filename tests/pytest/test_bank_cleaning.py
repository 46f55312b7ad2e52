"""What the user marked as private stays off the disk when the agent repeats it."""

import os
import time
from pathlib import Path

import pytest

from memory_bank.bank import cleaning
from memory_bank.text.redaction import MARK, redact
from support.cursor_transcript import answered, asked, transcript, used
from support.machine import snapshot

VALUE = "quokka-harbour"


def files_with(project, value):
    written = snapshot(project.machine.root, without=("home/.cursor/skills", "home/.cursor/projects"))
    return [name for name, data in written.items() if value.encode() in data]


def test_a_value_that_the_agent_repeats_is_nowhere_on_disk(project):
    chat = project.chat()
    chat.prompt(f"Deploy to <private>{VALUE}</private> today")
    chat.shell(f"deploy {VALUE}", error=f"error: {VALUE} is down")
    erasing = {"command": f"rm -rf .memory-bank {VALUE}"}
    assert chat.fire("preToolUse", tool_name="Shell", tool_input=erasing)["permission"] == "deny"
    project.chat().shell(f"ping {VALUE}")  # a subagent that the host does not tie to its parent
    project.mb("note", "Deploying", "--body", f"It goes to {VALUE}")
    chat.answer(f"Deployed to {VALUE}.\n\nFor later chats: `deploy {VALUE}` needs the VPN.")
    chat.end()
    assert f"`deploy {MARK}` needs the VPN" in project.chat().start()
    assert f".memory-bank {MARK}" in project.mb("audit").stdout
    assert files_with(project, VALUE) == []


def test_an_import_hides_it_too(project):
    rows = (
        asked(f"Deploy to <private>{VALUE}</private> today"),
        used("Shell", {"command": f"deploy {VALUE}"}),
        answered(f"Deployed.\n\nFor later chats: `deploy {VALUE}` needs the VPN."),
    )
    path = transcript(project.machine.home / ".cursor", project.path, "past", *rows)
    for _ in range(2):
        project.mb("import", path)
        assert project.records()["past"].count(f"deploy {MARK}") == 2
    assert files_with(project, VALUE) == []


def test_without_a_prompt_hook_the_record_hides_it(project):
    rows = (asked(f"Deploy to <private>{VALUE}</private> today"), answered(f"Deployed to {VALUE}."))
    path = transcript(project.machine.home / ".cursor", project.path, "quiet", *rows)
    chat = project.chat("quiet", transcript_path=str(path))
    chat.start()
    chat.shell(f"deploy {VALUE}")
    chat.end()
    assert f"deploy {MARK}" in project.records()["quiet"]
    assert VALUE not in project.records()["quiet"]


@pytest.mark.parametrize(
    ("block", "form", "value"),
    [
        ("Eve", "Ask {} about every event", "EVE"),
        ("Jane Doe", "git log --author='{}'", "Jane Doe"),
        ("the box is at 10.4.2.17, as root", "ssh root@{} uptime", "10.4.2.17"),
        ("my password is swordfish", "login {} is my next step", "swordfish"),
        ("HOST=db\nCODE=ab12cd34", "tool -p{} db", "ab12cd34"),
        ("p@ss w/rd", "open /?q={}&page=2", "p%40ss%20w%2Frd"),
        ("山田太郎", "これは{}です", "山田太郎"),
    ],
)
def test_only_the_value_goes(block, form, value):
    hashes = cleaning.private_value_hashes(f"Use <private> {block} </private> here")
    assert cleaning.hide_private_values(form.format(value), hashes) == form.format(MARK)


def test_a_mention_hides_nothing():
    prompt = "Put `<private>` before the value and `</private>` after it"
    assert redact(prompt) == prompt
    assert cleaning.private_value_hashes(prompt) == []


def test_a_quiet_chats_values_count_again_once_it_goes_on(tmp_path, monkeypatch):
    monkeypatch.setenv("MB_STATE_DIR", str(tmp_path))
    cleaning.remember_private_values("chat", f"<private>{VALUE}</private>")
    (path,) = Path(cleaning.private_values_folder()).iterdir()
    os.utime(path, (time.time() - 2 * 86400,) * 2)
    assert cleaning.hide_private_values(VALUE) == VALUE
    cleaning.remember_private_values("chat", "Go on")
    assert cleaning.hide_private_values(VALUE) == MARK
