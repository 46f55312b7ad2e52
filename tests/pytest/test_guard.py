"""The policy through the installed hooks. No test here runs a command that it asks about."""

import json
import os
import shlex
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_bank.errors import MemoryBankError
from memory_bank.events import ToolCall
from memory_bank.guard import audit, decide, policy, tokens
from memory_bank.guard.policy_file import PolicyFile
from support.commands import DENIED, HARMLESS, POLICY
from support.machine import write


def set_policy(folder, **permissions):
    return write(folder / "policy.json", json.dumps({"permissions": permissions}))


def ask(project, tool, event="preToolUse", **arguments):
    return project.chat().fire(event, tool_name=tool, tool_input=arguments, tool_use_id=os.urandom(4).hex())


def shell(project, command):
    return ask(project, "Shell", command=command, cwd="")


def test_the_table_of_commands(project):
    write(project.bank / "policy.json", json.dumps(POLICY))
    project.mb("log", "An entry")
    for name in (".env", "vendor/lib.py", "src/a.py"):
        project.write(name, "")
    (project.path / "link-to-env").symlink_to(".env")
    assert len(set(DENIED)) >= 100 and len(set(HARMLESS)) >= 100
    assert [command for command in DENIED if shell(project, command).get("permission") != "deny"] == []
    assert [command for command in HARMLESS if shell(project, command)] == []


@pytest.mark.parametrize("word", ["{\U000fffff", "{1..\U0010ffff}", "{😀,中}", "{\U000e0067}"])
def test_any_character_may_follow_a_brace(project, word):
    set_policy(project.bank, deny=["Read(秘密.txt)"])
    assert shell(project, f"echo {word}; rm -rf /")["permission"] == "deny"
    assert shell(project, f"echo {word}; cat {{秘密,公開}}.txt")["permission"] == "deny"
    assert shell(project, f"echo {word}; cat {{案内,公開}}.txt") == {}


WORDS = ("sudo", "sudo -u root", "env", "env A=1", "A=1", "timeout 5", "nice -n 5", "nohup", "command", "exec", "time")
TEMPLATES = (
    *("{}; ls", "ls && {}", "false || {}", "ls | {{ {}\n}}", "ls\n{}", "( {} )", "echo $( {} )", 'echo "a $( {} )"'),
    *("if true; then {}; fi", "while true; do {}; done", "for i in 1; do {}; done", "cat <( {} )", "x=$( {} )"),
    *("{} > /dev/null 2>&1", "{} | cat", "case a in a) {};; esac"),
)
QUOTING = ("sh -c {}", "bash -lc {}", "eval {}", "echo {} | sh", "sudo sh -c {}", "xargs sh -c {}", "bash <<< {}")


@given(
    st.sampled_from(["rm -rf /", "dropdb shop", "git push -f origin main", "terraform destroy", "cat /p/.env"]),
    st.lists(st.sampled_from(WORDS), max_size=2),
    st.lists(st.sampled_from(TEMPLATES + QUOTING), max_size=4),
)
def test_wrapping_or_chaining_never_lets_a_denied_command_through(command, wrappers, layers):
    command = " ".join([*wrappers, command])
    for layer in layers:
        command = layer.format(shlex.quote(command) if layer in QUOTING else command)
    rules = policy.Policy(None, "/p", [PolicyFile("policy.json", "user", json.dumps(POLICY))])
    assert decide.decide(rules, ToolCall("shell", command=command, cwd="/p")).mode == "deny"


@given(st.text("rm -f/~;&|()$`'\"<>{}\\\n*,=#é\0\U000fffff") | st.text())
def test_any_text_gets_a_decision(command):
    rules = policy.Policy(None, "/p", [PolicyFile("policy.json", "user", json.dumps(POLICY))])
    assert decide.decide(rules, ToolCall("shell", command=f"rm {command}", cwd="/p")).mode in ("", "ask", "deny")


@given(st.builds("{}({})".format, st.sampled_from(tokens.KINDS), st.text()) | st.text())
def test_a_token_is_refused_or_survives_a_round_trip(text):
    try:
        token = tokens.parse(text)
    except MemoryBankError as error:
        assert ";" in str(error)
    else:
        assert tokens.parse(str(token)) == token and tokens.glob(token.pattern, token.pattern)


@pytest.mark.parametrize("command", ["echo " + "$(" * 3000 + "rm x" + ")" * 3000, "rm " + "x" * 300_000], ids="ab")
def test_a_command_past_the_limits_needs_approval(project, command):
    assert "cannot be checked" in shell(project, command)["user_message"]


def test_built_ins_hold_only_where_a_bank_or_policy_is_and_can_be_switched_off(machine):
    project = machine.project(storage=None)
    assert shell(project, "rm -rf ~") == {} and not (machine.state / "audit").exists()
    assert "pipe-to-shell" in project.mb("init").stdout
    answer = shell(project, "rm -rf ~")
    assert "built-in:wipe" in answer["user_message"] and "home folder" in answer["agent_message"]
    write(machine.config / "policy.json", '{"builtins": {"wipe": false}}')
    assert shell(project, "rm -rf ~") == {} and shell(project, "git push -f origin main")


def test_files_hosts_and_tools(machine, project):
    set_policy(machine.config, deny=["Read(.env*)", "Write(dist/**)", "WebFetch(*.evil.invalid)", "Mcp(db:drop_*)"])
    (project.path / "alias").symlink_to(project.write("api/.env.local", "A=1"))
    for path in ("api/.env.local", "src/../.env", "alias"):
        assert ask(project, "Read", file_path=f"{project.path}/{path}")["permission"] == "deny"
    assert ask(project, "Write", file_path=f"{project.path}/dist/a/b.js", content="")["permission"] == "deny"
    assert ask(project, "WebFetch", url="https://user@A.evil.invalid:8/x")["permission"] == "deny"
    assert ask(project, "MCP:drop_table")["permission"] == "deny"
    assert ask(project, "Write", file_path=f"{project.path}/src/dist/b.js") == ask(project, "MCP:select") == {}
    assert "--guard" in project.mb("doctor", code=1).stdout
    machine.mb("install", "--guard")
    assert "--guard" not in project.mb("doctor").stdout
    chat = project.chat()
    assert chat.fire("beforeReadFile", file_path=f"{project.path}/.env", content="A=1")["permission"] == "deny"
    by_server = [chat.fire("beforeMCPExecution", tool_name="drop_x", mcp_server_name=name) for name in ("db", "cache")]
    assert [bool(answer) for answer in by_server] == [True, False]


def test_the_log_can_grow_and_not_shrink(project):
    project.mb("log", "Keep me")
    path, before = str(project.bank / "progress.md"), project.progress()
    assert ask(project, "Write", file_path=path, content=before + "\n## 2027-01-01\n- more\n") == {}
    assert "append-only" in ask(project, "Write", file_path=path, content=before.replace("Keep", ""))["user_message"]
    assert ask(project, "Delete", file_path=path)["permission"] == "deny"


def test_a_banks_policy_loosens_only_while_its_content_is_trusted(machine, project):
    set_policy(machine.config, deny=["Shell(dropdb)"])
    content = {"permissions": {"allow": ["Shell(make)", "Shell(dropdb)"]}, "builtins": {"wipe": False}}

    def decisions():
        return [project.json("policy", "test", each, code=None)["decision"] for each in ("make", "rm -rf ~", "dropdb")]

    write(project.bank / "policy.json", json.dumps(content))
    assert decisions() == ["none", "deny", "deny"]
    project.mb("policy", "trust")
    assert decisions() == ["allow", "none", "deny"] and shell(project, "make") == {}
    write(project.bank / "policy.json", json.dumps(content) + " x"[:1] + "// edited")
    assert decisions() == ["none", "deny", "deny"]


def test_a_broken_policy_is_loud_and_the_built_ins_hold(project):
    write(project.bank / "policy.json", '{"permissions": {\n"deny": ["Shell(dropdb)"')
    assert "policy is broken" in project.chat().start() and "line 2" in project.mb("policy", "check", code=1).stdout
    assert "policy.json" in project.mb("doctor", code=1).stdout
    assert shell(project, "rm -rf /")["permission"] == "deny"


def test_where_a_host_cannot_ask_the_user_approves_one_call_once(machine, project):
    set_policy(machine.config, allow=["Shell(npm)"], ask=["Shell(npm:publish*)"])
    command = "npm publish --token=npm_" + "a1B2" * 9
    answer = shell(project, command)
    [waiting] = project.json("approvals")["approvals"]
    assert answer["permission"] == "deny" and f"mb approvals approve {waiting['id']}" in answer["user_message"]
    project.mb("approvals", "approve", waiting["id"])
    assert shell(project, "npm publish --other") and shell(project, command) == {} and shell(project, command)
    entries = project.json("audit", "--action", "--token", "--here", "--since", "1h")["entries"]
    assert [entry["decision"] for entry in entries] == ["ask", "allow", "approved", "ask"]
    assert not any(b"a1B2" in path.read_bytes() for path in machine.state.rglob("*") if path.is_file())
    machine.mb("install", "--guard")
    assert shell(project, "npm publish") == {}
    assert project.chat().fire("beforeShellExecution", command="npm publish", cwd="")["permission"] == "ask"


def test_approvals_expire_and_can_be_denied(machine, project):
    set_policy(machine.config, ask=["Shell(deploy)"])
    shell(project, "deploy")
    identifier = project.json("approvals", "list")["approvals"][0]["id"]
    project.mb("approvals", "deny", identifier)
    assert "has denied" in shell(project, "deploy")["user_message"]
    project.mb("approvals", "approve", identifier)
    os.utime(next((machine.state / "approvals").iterdir()), (time.time() - 3700,) * 2)
    assert shell(project, "deploy") and "expired" in project.mb("approvals", "approve", identifier, code=1).stderr


def test_the_audit_log_is_bounded_and_keeps_the_latest(monkeypatch, tmp_path):
    monkeypatch.setenv("MB_STATE_DIR", str(tmp_path))
    for number in range(6000):
        audit.record(agent="a", action=f"Shell({number} {'word ' * 390})", rule="r", decision="deny")
    assert sum(path.stat().st_size for path in (tmp_path / "audit").iterdir()) <= 10 * 1024 * 1024
    assert audit.read(limit=1)[0].action.startswith("Shell(5999 ")


def test_check_lints_cursors_files_without_printing_a_key(machine, project):
    key = "ghp_" + "a1B2" * 9
    tokens = ["Read(.env*)", "Read(**/.env*)", "Mcp(db)", "Shell(git:push*)", "Write(/a/?.txt)", "Bash(ls)"]
    project.write(".cursor/cli.json", json.dumps({"permissions": {"allow": [], "deny": tokens}}, indent=1))
    write(machine.home / ".cursor/permissions.json", '// mine\n{"mcpAllowlist": ["db", "db:*"]}')
    servers = {
        "a": {"command": "x", "args": ["$HOME/a", "${env:HOME}"], "env": {"TOKEN": key, "B": "${env:B}", "C": "on"}},
        "b": {"command": "sh", "args": ["-c", "x $HOME"]},
    }
    project.write(".cursor/mcp.json", json.dumps({"mcpServers": servers}))
    assert "literal key" not in project.mb("policy", "check", code=1).stdout
    project.commit()
    found = project.json("policy", "check", code=1)["findings"]
    expected = ("server:tool", "**/.env*", "Mcp(server:tool)", "one wildcard", "not a token", "$HOME", "literal key")
    assert len(found) == len(expected) and all(
        part in each["message"] for part, each in zip(expected, found, strict=True)
    )
    assert found[1]["line"] == 5 and key not in str(found)


def test_export_merges_forms_that_cursor_matches(machine, project):
    deny, allow = ["Read(.env*)", "Write(src/**/*.lock)", "Write(secrets)"], ["Shell(git)", "Read(docs/*)", "Mcp(db:*)"]
    set_policy(machine.config, deny=deny, allow=allow, ask=["Shell(git:push*)"])
    set_policy(project.bank, allow=["Shell(untrusted)"], deny=["Shell(dropdb)"])
    target = project.write(".cursor/cli.json", '{"permissions": {"deny": ["Shell(mine)"]}}')
    project.mb("policy", "export", "--dry-run")
    assert "env" not in target.read_text()
    assert len(project.json("policy", "export")["left_out"]) == 2
    exported = json.loads(before := target.read_text())["permissions"]
    assert exported["allow"] == ["Shell(git)", f"Read({project.path}/docs/*)", "Mcp(db:*)"]
    assert exported["deny"] == [
        *("Shell(mine)", "Read(**/.env*)", "Write(**/src/**/*.lock)", "Write(**/src/*.lock)"),
        *("Write(**/secrets)", "Write(**/secrets/**)", "Shell(dropdb)"),
    ]
    assert not (project.path / ".cursor/permissions.json").exists()
    assert "replaces the allowlist" in project.mb("policy", "export", "--permissions-json").stderr
    lists = json.loads((project.path / ".cursor/permissions.json").read_text())
    assert (lists["terminalAllowlist"], lists["mcpAllowlist"]) == (["git"], ["db:*"]) and "push" in str(
        lists["autoRun"]
    )
    project.mb("policy", "export", "--user")
    users = (machine.home / ".cursor/cli-config.json").read_text()
    assert target.read_text() == before and ".env" in users and "dropdb" not in users and "docs" not in users
    project.mb("policy", "check")


def test_a_trailing_comma_is_reported_and_costs_no_denial(project):
    write(project.bank / "policy.json", '{"permissions": {"deny": ["Shell(terraform destroy *)",],},}')
    assert shell(project, "terraform destroy")["permission"] == "deny"
    assert "remove the comma" in project.mb("policy", "check", code=1).stdout
