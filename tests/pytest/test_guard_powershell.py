"""PowerShell through the installed hook. No test here runs a command that it asks about."""

import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_bank.errors import MemoryBankError
from memory_bank.events import ToolCall
from memory_bank.guard import bash, decide, policy
from memory_bank.guard.powershell import analyse_powershell
from memory_bank.text import host_formats
from support.machine import write
from support.powershell_commands import ASKED, DENIED, HARMLESS, POLICY
from support.systems import hook_words


@pytest.fixture
def shop(bare_machine):
    bare_machine.mb("install", "--agent", "claude-code")
    project = bare_machine.project()
    write(project.bank / "policy.json", json.dumps(POLICY))
    project.mb("log", "An entry")
    for name in (".env", "vendor/lib.py", "src/a.py", "build/a.o"):
        project.write(name, "")
    yield project
    assert bare_machine.hook_errors() == []


def refusal(project, command, tool="PowerShell"):
    """What Claude Code is told, or "" if the call passes."""
    settings = json.loads((project.machine.home / ".claude/settings.json").read_text())
    (hook,) = settings["hooks"]["PreToolUse"][0]["hooks"]
    call = {"tool_name": tool, "tool_input": {"command": command}, "tool_use_id": os.urandom(4).hex()}
    payload = {"hook_event_name": "PreToolUse", "session_id": "one", "cwd": str(project.path), **call}
    words = [hook["command"], *hook["args"]] if "args" in hook else hook_words(hook["command"])
    answer = json.loads(project.machine.run(*words, stdin=json.dumps(payload)).stdout or "{}")
    return answer.get("hookSpecificOutput", {}).get("permissionDecisionReason", "")


@pytest.mark.parametrize("rule", DENIED)
def test_what_is_denied_in_bash_is_denied_in_powershell(shop, rule):
    reasons = {command: refusal(shop, command) for command in DENIED[rule]}
    assert [command for command, reason in reasons.items() if rule not in reason or "blocked" not in reason] == []


def test_a_line_whose_values_may_meet_a_rule_needs_approval(shop):
    assert [command for command in ASKED if "needs the user's approval" not in refusal(shop, command)] == []


def test_harmless_powershell_passes(shop):
    assert [command for command in HARMLESS if refusal(shop, command)] == []


def test_the_tool_decides_the_language(shop):
    assert refusal(shop, 'echo "a `dropdb shop`"', "Bash") and not refusal(shop, 'echo "a `dropdb shop` b"')
    for command in ("powershell.exe -c 'Remove-Item ~ -Recurse'", "cmd //c rd //s //q .memory-bank"):
        assert "built-in:wipe" in refusal(shop, command, "Bash")


def test_copilots_tool_decides_the_language_too(shop):
    shop.mb("install", "--agent", "copilot")
    (hooks_file,) = (shop.machine.home / ".copilot/hooks").glob("*.json")
    (hook,) = json.loads(hooks_file.read_text())["hooks"]["preToolUse"]
    for tool, is_denied in {"powershell": True, "bash": False}.items():
        payload = {"sessionId": tool, "cwd": str(shop.path), "toolName": tool, "toolArgs": {"command": "gc .env"}}
        answer = shop.machine.run("/bin/sh", "-c", hook["bash"], stdin=json.dumps(payload)).stdout
        assert ("Read(.env)" in answer) == is_denied


def test_a_rule_holds_for_a_cmdlets_aliases_and_the_program_that_it_stands_for(shop):
    for token in ("Shell(rm -rf)", "Shell(Remove-Item -Recurse -Force)"):
        write(shop.bank / "policy.json", json.dumps({"permissions": {"deny": [token]}}))
        assert token in refusal(shop, "del build -rec -Force")
        assert not refusal(shop, "Remove-Item build -Force -ErrorAction Ignore")


def test_an_allow_must_name_the_command_as_it_is_written(shop):
    write(shop.machine.config / "policy.json", json.dumps({"permissions": {"allow": ["Shell(cat)", "Shell(git)"]}}))
    for command, decision in {"cat a; git log": "allow", "gc a": "none", "git log $(make)": "none"}.items():
        assert shop.json("policy", "test", "--shell", "powershell", command)["decision"] == decision


def test_where_the_host_does_not_name_the_shell_windows_means_powershell(tmp_path, monkeypatch):
    write(tmp_path / "policy.json", json.dumps(POLICY))
    monkeypatch.setenv("MB_CONFIG_DIR", str(tmp_path))
    monkeypatch.setattr(decide, "USUAL_SHELL", "powershell")
    modes = {"gc .env": "deny", "cat <<EOF\ndropdb\nEOF": "", "git commit -m \"$(cat <<'A'\ndropdb\nA\n)\"": ""}
    for command, mode in (modes | {"cat < .env": "deny"}).items():
        call = ToolCall("shell", command=command, cwd=str(tmp_path))
        assert decide.decide(policy.load(None, str(tmp_path)), call).mode == mode


MANY_VALUES = "".join(f"$a = '{number}';" for number in range(400))


@pytest.mark.parametrize("command", ["(" * 5000, '"$(' * 5000, "$a = 'iex $a'; iex $a", MANY_VALUES], ids="abcd")
def test_a_command_past_the_limits_needs_approval(shop, command):
    assert "cannot be checked" in refusal(shop, command)


PARTS = [
    *"'\"`$@(){}[]|&;,<>#.=- \n\\~*“\0",
    "@'\n",
    '\n"@',
    '@"\n',
    "<#",
    "--%",
    "::",
    "iex",
    "rm",
    "cmd /c",
    "$a",
    "[a]::b",
    "-r",
]


@given(st.lists(st.sampled_from(PARTS), max_size=25).map("".join))
def test_any_text_is_followed_to_its_end(text):
    try:
        acts = analyse_powershell(f"git status\n{text}", os.path.abspath("nowhere"), bash.BashReader)
    except MemoryBankError:
        return
    assert acts[0].words[:2] == ("git", "status")


@given(st.lists(st.text(st.sampled_from("a '‘’\"`$(){};|&#@\n"), min_size=1).filter(str.strip), max_size=4))
def test_quoted_words_reach_a_program_as_they_are(words):
    (act,) = analyse_powershell(host_formats.powershell_call(["tool", *words]), "", bash.BashReader)
    assert act.words == ("tool", *words)
