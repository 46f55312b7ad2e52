"""The policy through the installed hooks. No test here runs a command that it asks about."""

import json
import os
import shlex
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_bank.bank import resolver
from memory_bank.errors import MemoryBankError
from memory_bank.events import ToolCall
from memory_bank.guard import audit, decide, policy
from memory_bank.guard.policy_file import PolicyFile
from memory_bank.text import globs, host_formats
from support.commands import DENIED, HARMLESS, POLICY
from support.machine import write
from support.systems import posix_only


def set_policy(folder, **permissions):
    return write(folder / "policy.json", json.dumps({"permissions": permissions}))


def ask(project, tool, event="preToolUse", **arguments):
    return project.chat().fire(event, tool_name=tool, tool_input=arguments, tool_use_id=os.urandom(4).hex())


def shell(project, command):
    return ask(project, "Shell", command=command, cwd="")


@pytest.fixture
def table_project(project):
    """The policy and the files that the tables of commands assume."""
    write(project.bank / "policy.json", json.dumps(POLICY))
    project.mb("log", "An entry")
    for name in (".env", "vendor/lib.py", "src/a.py"):
        project.write(name, "")
    (project.path / "link-to-env").symlink_to(".env")
    return project


@posix_only("bash as the hosts' shell")
def test_every_dangerous_command_in_the_table_is_denied(table_project):
    assert len(set(DENIED)) >= 100
    assert [command for command in DENIED if shell(table_project, command).get("permission") != "deny"] == []


@posix_only("bash as the hosts' shell")
def test_every_harmless_command_in_the_table_passes(table_project):
    assert len(set(HARMLESS)) >= 100
    assert [command for command in HARMLESS if shell(table_project, command)] == []


@pytest.mark.parametrize("word", ["{\U000fffff", "{1..\U0010ffff}", "{😀,中}", "{\U000e0067}"])
@posix_only("bash as the hosts' shell")
def test_any_character_may_follow_a_brace(project, word):
    set_policy(project.bank, deny=["Read(秘密.txt)"])
    assert shell(project, f"echo {word}; rm -rf /")["permission"] == "deny"
    assert shell(project, f"echo {word}; cat {{秘密,公開}}.txt")["permission"] == "deny"
    assert shell(project, f"echo {word}; cat {{案内,公開}}.txt") == {}


def decision_on(command):
    rules = policy.Policy(None, "/p", [PolicyFile("policy.json", "user", json.dumps(POLICY))])
    return decide.decide(rules, ToolCall("shell", command=command, cwd="/p")).mode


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
@posix_only("bash as the hosts' shell")
def test_wrapping_or_chaining_never_lets_a_denied_command_through(command, wrappers, layers):
    command = " ".join([*wrappers, command])
    for layer in layers:
        command = layer.format(shlex.quote(command) if layer in QUOTING else command)
    assert decision_on(command) == "deny"


ANY_TEXT = st.text("rm -f/~;&|()$`'\"<>{}\\\n*,=#é\0\U000fffff") | st.text()


@given(ANY_TEXT)
@posix_only("bash as the hosts' shell")
def test_no_text_on_later_lines_lets_a_denied_command_through(text):
    assert decision_on(f"dropdb shop\nrm {text}") in ("ask", "deny")


@given(ANY_TEXT)
@posix_only("bash as the hosts' shell")
def test_quoted_text_is_never_taken_for_a_command(text):
    echo = f"echo {shlex.quote(f'{text}; dropdb shop')}"
    assert decision_on(echo) == ""
    assert decision_on(f"{echo}; dropdb shop") == "deny"


@given(st.builds("{}({})".format, st.sampled_from(host_formats.TOKEN_KINDS), st.text()) | st.text())
def test_a_token_is_refused_or_survives_a_round_trip(text):
    try:
        token = host_formats.parse_token(text)
    except MemoryBankError as error:
        assert ";" in str(error)
    else:
        assert host_formats.parse_token(str(token)) == token and globs.matches_token(token.pattern, token.pattern)


@pytest.mark.parametrize("command", ["echo " + "$(" * 3000 + "rm x" + ")" * 3000, "rm " + "x" * 300_000], ids="ab")
@posix_only("bash as the hosts' shell")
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


@pytest.fixture
def guarded(machine, project):
    """A project whose user denies some files, hosts and MCP tools."""
    set_policy(machine.config, deny=["Read(.env*)", "Write(dist/**)", "WebFetch(*.evil.invalid)", "Mcp(db:drop_*)"])
    return project


def test_a_denied_file_cannot_be_read_by_any_path(guarded):
    (guarded.path / "alias").symlink_to(guarded.write("api/.env.local", "A=1"))
    for path in ("api/.env.local", "src/../.env", "alias"):
        assert ask(guarded, "Read", file_path=f"{guarded.path}/{path}")["permission"] == "deny"


def test_a_denied_folder_is_matched_from_the_projects_root(guarded):
    assert ask(guarded, "Write", file_path=f"{guarded.path}/dist/a/b.js", content="")["permission"] == "deny"
    assert ask(guarded, "Write", file_path=f"{guarded.path}/src/dist/b.js") == {}


def test_a_denied_host_is_found_among_a_user_a_port_and_capitals(guarded):
    assert ask(guarded, "WebFetch", url="https://user@A.evil.invalid:8/x")["permission"] == "deny"


def test_an_mcp_tool_is_denied_by_its_name(guarded):
    assert ask(guarded, "MCP:drop_table")["permission"] == "deny"
    assert ask(guarded, "MCP:select") == {}


def test_doctor_asks_for_the_guard_hooks_that_check_reads_and_servers(machine, guarded):
    assert "--guard" in guarded.mb("doctor", code=1).stdout
    machine.mb("install", "--guard")
    assert "--guard" not in guarded.mb("doctor").stdout
    chat = guarded.chat()
    assert chat.fire("beforeReadFile", file_path=f"{guarded.path}/.env", content="A=1")["permission"] == "deny"
    assert chat.fire("beforeMCPExecution", tool_name="drop_x", mcp_server_name="db")
    assert not chat.fire("beforeMCPExecution", tool_name="drop_x", mcp_server_name="cache")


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
    write(project.bank / "policy.json", json.dumps(content) + " // edited")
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


def test_with_the_guard_hooks_an_ask_is_not_left_to_cursor_whose_sdk_approves_everything(machine, project):
    set_policy(machine.config, allow=["Shell(npm)"], ask=["Shell(npm:publish*)"])
    machine.mb("install", "--guard")
    assert shell(project, "npm publish") == {}
    assert project.chat().fire("beforeShellExecution", command="npm publish", cwd="")["permission"] == "deny"
    project.mb("approvals", "approve", project.json("approvals")["approvals"][0]["id"])
    assert project.chat().fire("beforeShellExecution", command="npm publish", cwd="") == {}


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
    for part, finding in zip(expected, found, strict=True):
        assert part in finding["message"]
    assert found[1]["line"] == 5 and key not in str(found)


@pytest.fixture
def cli_json(machine, project):
    """Cursor's own permissions file, beside policies to export into it."""
    deny = ["Read(.env*)", "Write(src/**/*.lock)", "Write(secrets)"]
    allow = ["Shell(git)", "Read(docs/*)", "Mcp(db:*)"]
    set_policy(machine.config, deny=deny, allow=allow, ask=["Shell(git:push*)"])
    set_policy(project.bank, allow=["Shell(untrusted)"], deny=["Shell(dropdb)"])
    return project.write(".cursor/cli.json", '{"permissions": {"deny": ["Shell(mine)"]}}')


def test_a_dry_run_exports_nothing(project, cli_json):
    project.mb("policy", "export", "--dry-run")
    assert "env" not in cli_json.read_text()


def test_export_merges_forms_that_cursor_matches(project, cli_json):
    assert len(project.json("policy", "export")["left_out"]) == 2
    exported = json.loads(cli_json.read_text())["permissions"]
    assert exported["allow"] == ["Shell(git)", f"Read({project.path}/docs/*)", "Mcp(db:*)"]
    assert exported["deny"] == [
        *("Shell(mine)", "Read(**/.env*)"),
        *(f"Write({project.path}/src/{rest})" for rest in ("**/*.lock", "**/*.lock/**", "*.lock", "*.lock/**")),
        *("Write(**/secrets)", "Write(**/secrets/**)", "Shell(dropdb)"),
    ]
    assert not (project.path / ".cursor/permissions.json").exists()


def test_export_writes_the_editors_allowlists_on_request(project, cli_json):
    assert "replaces the allowlist" in project.mb("policy", "export", "--permissions-json").stderr
    lists = json.loads((project.path / ".cursor/permissions.json").read_text())
    assert lists["terminalAllowlist"] == ["git"]
    assert lists["mcpAllowlist"] == ["db:*"]
    assert "push" in str(lists["autoRun"])


def test_export_for_the_user_holds_nothing_of_the_project(machine, project, cli_json):
    project.mb("policy", "export", "--user")
    users = (machine.home / ".cursor/cli-config.json").read_text()
    assert ".env" in users and "dropdb" not in users and "docs" not in users


def test_further_exports_keep_the_first_and_all_pass_the_check(project, cli_json):
    project.mb("policy", "export")
    before = cli_json.read_text()
    project.mb("policy", "export", "--permissions-json")
    project.mb("policy", "export", "--user")
    assert cli_json.read_text() == before
    project.mb("policy", "check")


def test_a_trailing_comma_is_reported_and_costs_no_denial(project):
    write(project.bank / "policy.json", '{"permissions": {"deny": ["Shell(terraform destroy *)",],},}')
    assert shell(project, "terraform destroy")["permission"] == "deny"
    assert "remove the comma" in project.mb("policy", "check", code=1).stdout


def decided(project, call):
    return decide.decide(policy.load(resolver.resolve(str(project.path)), str(project.path)), call).mode


def test_mcp_names_match_however_a_host_spells_their_punctuation(project):
    rules = [{"action": "Mcp(a.b:db.*)", "except": ["Mcp(a.b:db.read)"], "mode": "deny"}]
    permissions = {"deny": ["Mcp(my-db:drop_*)", "Mcp(ours:*)", "Read(.env)"]}
    write(project.bank / "policy.json", json.dumps({"rules": rules, "permissions": permissions}))
    denied = ["my_db:drop_table", "my-db:drop-table", "a_b:db_drop", "a-b:db-drop", "a.b:db.drop"]
    free = ["mydb:drop_table", "my_db:dropped", "a_b:db_read", "a_b:dbs", "ours_too:look", "memory_bank:why"]
    calls = {name: name.split(":") for name in denied + free}
    found = {
        name: decided(
            project, ToolCall("mcp", tool, server=server, arguments={"path": ".env"} if tool == "why" else {})
        )
        for name, (server, tool) in calls.items()
    }
    assert found == dict.fromkeys(denied, "deny") | dict.fromkeys(free, "")


@posix_only("bash as the hosts' shell")
def test_a_denied_program_is_denied_with_a_version_and_as_a_python_module(project):
    set_policy(project.bank, deny=["Shell(pip)", "Shell(twine upload)", "Shell(gcc)", "Shell(python2)"])
    denied = ["pip3 install x", ".venv/bin/pip3.12 list", "python -m pip install x", "python3.12 -I -W ignore -mpip"]
    denied += ["py -3.12 -m pip list", "uv run python -um twine upload x", "gcc-13 a.c", "python2.7 a.py"]
    free = ["pipx list", "uv pip list", "python a.py -m pip", "python -m pytest pip", "python -m twine check x"]
    free += ["python3 a.py", "python -c pass -m pip", "git commit -m pip"]
    assert [command for command in denied + free if shell(project, command)] == denied


@pytest.mark.parametrize(
    ("field", "is_reported"),
    [
        ({"priority": "20"}, False),
        ({"priority": 20.0}, False),
        ({"priority": "high"}, True),
        ({"min_risk": "none"}, True),
        ({"reason": ["Too", "risky"]}, True),
    ],
)
def test_a_rule_holds_however_its_optional_keys_are_written(project, field, is_reported):
    rules = [
        {"action": "Mcp(db:*)", "mode": "allow", "priority": 10},
        {"action": "Mcp(db:drop)", "mode": "deny"} | field,
    ]
    path = write(project.machine.config / "policy.json", json.dumps({"rules": rules}))
    assert project.json("policy", "test", "Mcp(db:drop)", code=None)["decision"] == "deny"
    assert bool(PolicyFile(str(path), "user", path.read_text()).problems) == is_reported


@pytest.mark.parametrize("index", ["--index-version=2", "--index-version=4", "--split-index"])
@posix_only("bash as the hosts' shell")
def test_git_clean_is_denied_while_it_would_take_a_file_of_the_bank(project, index):
    def denied(*options):
        return [each for each in options if shell(project, f"git {each}").get("permission") == "deny"]

    project.write("src/a.py", "")
    project.git("add", "src")
    project.git("update-index", index)
    assert denied("clean -fd", "clean -f", "clean -fd -e .memory-bank") == ["clean -fd"]

    project.mb("log", "An entry")
    project.commit()
    project.write("build/a.o", "")
    assert denied("clean -fd", "clean -fdx", "clean -fdX") == []

    write(project.bank / "notes" / "née.md", "# New\n")
    losing = [
        "clean -fd",
        "clean -fdx -e build",
        "clean -f '*.md'",
        "-C src clean -fd :/",
        "clean -f .memory-bank/notes",
    ]
    safe = ["clean -nd", "clean -fd build", "-C src clean -fd", "clean -fdX", "clean -fd -e .memory-bank -e build"]
    assert denied(*losing, *safe) == losing
    assert (project.path / "build/a.o").exists() and project.machine.hook_errors() == []
