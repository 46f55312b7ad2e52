"""Which of an MCP call's arguments are files, which are web addresses, and which are neither."""

import json

import pytest

from memory_bank.events import ToolCall
from memory_bank.guard import decide, policy
from memory_bank.guard.policy_file import PolicyFile
from support.machine import write

DENY = {"deny": ["Read(*.key)", "Write(*.key)", "WebFetch(*.denied.invalid)"]}


def mode_of(folder, tool, arguments, permissions=DENY):
    source = PolicyFile("policy.json", "user", json.dumps({"permissions": permissions}))
    rules = policy.Policy(None, str(folder.resolve()), [source])
    return decide.decide(rules, ToolCall("mcp", tool, server="any", arguments=arguments)).mode


@pytest.mark.parametrize(
    ("tool", "arguments", "mode"),
    [
        ("get", {"field": "item.key"}, ""),
        ("list", {"sort": "row.key"}, ""),
        ("set", {"name": "cache.key", "value": "a.key"}, ""),
        ("delete", {"id": "users/7.key"}, ""),
        ("read_file", {"path": "a.json", "selector": "item.key"}, ""),
        ("extract", {"jsonPath": "$.item.key", "field_paths": ["item.key"]}, ""),
        ("get", {"field": "real.key"}, "deny"),
        ("extract", {"json_path": "real.key"}, "deny"),
        ("get", {"path": "absent.key"}, "deny"),
        ("get", {"name": "./absent.key"}, "deny"),
        ("write", {"name": "absent.key"}, "deny"),
        ("sign", {"key_path": "absent.key"}, "deny"),
    ],
)
def test_a_dotted_name_is_a_file_only_if_something_says_so(tmp_path, tool, arguments, mode):
    write(tmp_path / "real.key", "")
    assert mode_of(tmp_path, tool, arguments) == mode


@pytest.mark.parametrize(
    ("arguments", "mode"),
    [
        ({"url": "https://a.denied.invalid/x y"}, "deny"),
        ({"startUrl": "denied.invalid:8080/x"}, "deny"),
        ({"pages": [{"target": " HTTP://bob@A.Denied.invalid "}]}, "deny"),
        ({"urls": ["https://fine.invalid", "wss://denied.invalid"]}, "deny"),
        ({"url": "https://fine.invalid/?next=https://denied.invalid"}, ""),
        ({"body": "https://denied.invalid"}, ""),
        ({"input": "https://denied.invalid is down"}, ""),
        ({"exclude_urls": ["https://denied.invalid"]}, ""),
        ({"name": "denied.invalid"}, ""),
    ],
)
def test_fetch_rules_hold_for_addresses(tmp_path, arguments, mode):
    assert mode_of(tmp_path, "browse", arguments) == mode


def test_allowing_a_tool_allows_its_hosts_and_not_the_reverse(tmp_path):
    arguments = {"url": "https://fine.invalid"}
    assert mode_of(tmp_path, "browse", arguments, {"allow": ["Mcp(any:*)"]}) == "allow"
    assert mode_of(tmp_path, "browse", arguments, {"allow": ["WebFetch(fine.invalid)"]}) == ""
