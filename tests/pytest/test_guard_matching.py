"""File rules bind MCP arguments and search globs, and each host's tools reach the policy."""

import json
import re
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import MCPError

from memory_bank.events import ToolCall
from memory_bank.guard import decide, policy, tool_arguments
from memory_bank.guard.policy_file import PolicyFile
from memory_bank.hosts.claude_code import HOST as claude_code
from support.machine import write
from support.mcp import talk

DENY = ["Read(.env*)", "Read(*.pem)", "Read(config/keys.yml)", "Read(private/**)", "Write(vendor/**)", "Mcp(fs:drop)"]
EXAMPLE = {"action": "Read(.env.example)", "mode": "allow", "priority": 1}
POLICY = {"permissions": {"deny": [*DENY, "Shell(dropdb)", "WebFetch(*.denied.invalid)"]}, "rules": [EXAMPLE]}


@pytest.fixture
def shop(tmp_path):
    folder = tmp_path.resolve() / "shop"
    for name in (".env", ".env.example", "config/keys.yml", "private/plan.py", "vendor/lib.py", "src/app.py"):
        write(folder / name, "")
    (folder / "link.txt").symlink_to(".env")
    return folder


def mode_of(shop, call, document=POLICY):
    rules = policy.Policy(None, str(shop), [PolicyFile("policy.json", "user", json.dumps(document))])
    return decide.decide(rules, call).mode


def mcp_call(shop, tool, arguments):
    in_uri = shop.as_uri().removeprefix("file://")
    text = json.dumps(arguments).replace("//SHOP", f"//{in_uri}").replace("localhostSHOP", f"localhost{in_uri}")
    arguments = json.loads(text.replace("SHOP", shop.as_posix()))
    return ToolCall("mcp", tool, server="fs", arguments=arguments)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("read_file", {"path": ".env"}),
        ("anything", {"filePath": "SHOP/src/../.env.local"}),
        ("read_file", {"target_file": "link.txt"}),
        ("read_multiple_files", {"paths": ["src/app.py", "my keys/server.pem"]}),
        ("batch", {"requests": [{"options": {"file_name": ".env"}}]}),
        ("bundle", {"files": [{"name": ".env"}]}),
        ("navigate", {"url": "file://SHOP/%2Eenv"}),
        ("resource", {"uri": "FILE://localhostSHOP/config/keys.yml#L1"}),
        ("inspect", {"location": ".env"}),
        ("run", {"args": ["--check", "config/keys.yml"]}),
        ("read_file", {"directory": "config", "filename": "keys.yml"}),
        ("list_directory", {"path": "private"}),
        ("copy_file", {"source": ".env", "destination": "notes.txt"}),
        ("create_issue", {"title": "Keys", "attachments": [".env"]}),
        ("grep", {"pattern": "KEY", "include": "*.pem"}),
        ("write_file", {"path": "vendor/new.py", "content": "x"}),
        ("editFile", {"path": "vendor/lib.py", "edits": [{"oldText": "a", "newText": "b"}]}),
        ("search_and_replace", {"path": "vendor/lib.py"}),
        ("text_editor", {"command": "create", "path": "vendor/new.py"}),
        ("push_files", {"files": {"vendor/new.py": "x"}}),
        ("create_directory", {"path": "vendor/new"}),
        ("move_file", {"source": "vendor/lib.py", "destination": "lib.py"}),
        ("copy_file", {"from": "src/app.py", "to": "vendor/app.py"}),
        ("delete_directory", {"path": "."}),
        ("screenshot", {"output_path": "vendor/a.png"}),
        ("drop", {"paths": [f"{number}.txt" for number in range(tool_arguments.MAX_FILES + 1)]}),
    ],
)
def test_an_mcp_call_that_names_a_denied_file_is_denied(shop, tool, arguments):
    assert mode_of(shop, mcp_call(shop, tool, arguments)) == "deny"


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("read_file", {"path": ".env.example"}),
        ("read_file", {"path": "vendor/lib.py"}),
        ("text_editor", {"command": "view", "path": "vendor/lib.py"}),
        ("lint", {"files": ["vendor/lib.py"]}),
        ("copy_file", {"source": "vendor/lib.py", "destination": "src/lib.py"}),
        ("write_file", {"path": ".env", "content": "A=1"}),
        ("write_file", {"path": ".gitignore", "content": ".env"}),
        ("edit_file", {"path": ".gitignore", "edits": [{"oldText": ".env", "newText": ".env*"}]}),
        ("create_issue", {"title": ".env", "body": ".env is not loaded; see file://SHOP/.env", "labels": [".env"]}),
        ("ask", {"input": ".env is missing", "topic": "renew server.pem"}),
        ("search", {"query": ".env"}),
        ("search_files", {"path": ".", "excludePatterns": [".env*"], "exclude_paths": ["private"]}),
        ("fetch", {"url": "https://example.invalid/.env"}),
        ("create_review_comment", {"path": "vendor/lib.py", "body": "Why?"}),
        ("create_table", {"schema": "private"}),
        ("delete_branch", {"repo_path": ".", "branch": "vendor/update"}),
        ("delete_files", {"path": ".", "pattern": "*.log"}),
        ("delete_file", {"directory": ".", "filename": "a.log"}),
    ],
)
def test_a_mention_or_another_kind_of_use_passes(shop, tool, arguments):
    assert mode_of(shop, mcp_call(shop, tool, arguments)) == ""


def test_a_note_about_a_denied_file_can_be_saved(shop):
    assert mode_of(shop, ToolCall("mcp", "note", server="memory-bank", arguments={"file": ".env"})) == ""


def test_allowing_a_tool_allows_its_files_and_not_the_reverse(shop):
    call = mcp_call(shop, "read_file", {"path": "src/app.py"})
    assert mode_of(shop, call, {"permissions": {"allow": ["Mcp(fs:*)"]}}) == "allow"
    assert mode_of(shop, call, {"permissions": {"allow": ["Read(src/**)"]}}) == ""


def test_too_many_files_to_check_need_approval(shop):
    paths = [f"{number}.txt" for number in range(tool_arguments.MAX_FILES + 1)]
    assert mode_of(shop, mcp_call(shop, "read", {"paths": paths})) == "ask"


KEYS = st.sampled_from(["path", "files", "name", "dir", "uri", "to", "content", "", "mode"]) | st.text(max_size=4)
TEXTS = st.sampled_from(["file:///%00", "file:/\ud800", "~nobody/x", "\0", "/", "x" * 5000]) | st.text(max_size=8)
VALUES = st.recursive(
    st.none() | st.integers() | TEXTS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=25,
)


@given(st.dictionaries(KEYS, VALUES, max_size=4))
def test_no_other_argument_hides_a_denied_path(others):
    call = ToolCall("mcp", "read_file", server="fs", arguments={"others": others, "path": ".env"})
    assert mode_of("/shop", call) == "deny"


@pytest.mark.parametrize(
    "glob",
    [
        *(".env", ".env*", "**/.env", "./.env.local", "*.env", ".e*", "*.pem", "src/**/*.{js,pem}", "*.js,.env"),
        *("*.js .env", "keys.yml", "**/*.yml", "config/*.yml", "private/**", "private/*.py", "plan.py", "link.*"),
    ],
)
def test_a_search_whose_glob_picks_a_denied_file_is_denied(shop, glob):
    assert mode_of(shop, ToolCall("search", glob=glob)) == "deny"


@pytest.mark.parametrize(
    "glob", ["", "*", "**/*", "*.py", "*.{js,ts}", "!.env", ".env.example", "src/*.yml", "vendor/**"]
)
def test_an_ordinary_search_passes(shop, glob):
    assert mode_of(shop, ToolCall("search", glob=glob)) in ("", "allow")


def test_a_glob_counts_from_the_folder_searched_and_a_listing_only_by_name(shop):
    assert mode_of(shop, ToolCall("search", paths=(str(shop / "src"),), glob="*.yml")) == ""
    assert mode_of(shop, ToolCall("search", glob="**/*.yml", lists_names=True)) == ""
    assert mode_of(shop, ToolCall("search", glob="**/.env*", lists_names=True)) == "deny"


def test_approving_one_glob_lets_no_other_through(project):
    write(project.bank / "policy.json", json.dumps({"permissions": {"ask": ["Read(.env)", "Read(*.pem)"]}}))

    def search(glob):
        return project.chat().fire("preToolUse", tool_name="Grep", tool_input={"pattern": "KEY", "glob": glob})

    project.mb("approvals", "approve", re.search(r"approvals approve (\S+?)[` ]", search(".env")["user_message"])[1])
    assert search("*.pem")["permission"] == "deny"
    assert search(".env") == {}


def test_a_monitor_that_has_started_has_not_passed():
    payload = {"tool_name": "Monitor", "tool_input": {"command": "pytest"}, "tool_response": {"taskId": "b1"}}
    assert claude_code.parse("postToolUse", payload)[0].tool.outcome == "unknown"


CALLS = {
    ".cursor/hooks.json": [
        ("Fetch", {"url": "https://api.denied.invalid/a"}),
        ("Grep", {"pattern": "KEY", "glob": ".env"}),
        ("Glob", {"glob_pattern": "*", "target_directory": "private"}),
        ("MCP:read_file", {"path": ".env"}),
    ],
    ".claude/settings.json": [
        ("Monitor", {"command": "dropdb shop"}),
        ("Monitor", {"ws": {"url": "wss://api.denied.invalid/a"}}),
        ("Grep", {"pattern": "KEY", "glob": ".env"}),
        ("Glob", {"pattern": "**/.env*"}),
        ("ReadMcpResourceTool", {"server": "fs", "uri": "file://SHOP/.env"}),
        ("mcp__fs__read_file", {"path": ".env"}),
    ],
    ".codex/hooks.json": [
        ("read_mcp_resource", {"server": "fs", "uri": "file://SHOP/.env"}),
        ("mcp__fs__write_file", {"path": "vendor/a.py", "content": "x"}),
    ],
}


def test_the_installed_hooks_get_every_tool_and_deny_it(machine, project):
    machine.mb("install", "--agent=claude-code", "--agent=codex")
    write(project.bank / "policy.json", json.dumps(POLICY))
    for hooks_file, calls in CALLS.items():
        hooks = json.loads((machine.home / hooks_file).read_text())["hooks"]
        [entry] = hooks.get("preToolUse") or hooks["PreToolUse"]
        assert entry.get("matcher", "*") == "*"
        command = entry.get("command") or entry["hooks"][0]["command"]
        for tool, arguments in calls:
            fields = {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"{tool}{len(str(arguments))}"}
            payload = {"session_id": "s1", "cwd": str(project.path), **fields}
            if "preToolUse" in hooks:
                payload = project.chat().payload("preToolUse", **fields)
            sent = json.dumps(payload).replace("SHOP", str(project.path))
            assert '"deny"' in machine.run("/bin/sh", "-c", command, stdin=sent).stdout, (hooks_file, tool)


def test_an_mcp_tool_cannot_rewrite_the_log_even_with_no_policy_file(project):
    project.mb("log", "Keep me")
    arguments = {"path": str(project.bank / "progress.md"), "content": "gone"}
    assert project.chat().fire("preToolUse", tool_name="MCP:write_file", tool_input=arguments)["permission"] == "deny"
    assert project.chat().fire("preToolUse", tool_name="MCP:append_file", tool_input=arguments) == {}


def test_the_gate_forwards_no_call_or_resource_that_names_a_denied_file(machine, project):
    write(project.bank / "policy.json", json.dumps({"permissions": {"deny": DENY, "ask": ["Read(plan.md)"]}}))

    async def conversation(client):
        with pytest.raises(MCPError, match=r"denies Read\(\.env"):
            await client.call_tool("look", {"path": ".env"})
        with pytest.raises(MCPError, match=r"denies Read\(\.env"):
            await client.read_resource((project.path / ".env").as_uri())
        with pytest.raises(MCPError, match="needs the user's approval"):
            await client.read_resource((project.path / "plan.md").as_uri())
        await client.call_tool("look", {"text": "Is .env loaded?"})
        await client.read_resource((project.path / "app.py").as_uri())

    upstream = [sys.executable, "-I", "-S", Path(__file__).parent / "support" / "upstream.py"]
    talk(machine, ["gate", "--name", "fs", "--", *upstream], conversation, cwd=project.path)
    received = (machine.home / "upstream.jsonl").read_text()
    assert received.count(".env") == 1 and "app.py" in received and "plan.md" not in received
