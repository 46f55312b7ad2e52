"""An export means in Cursor what it means to us, and `mb policy check` names what has no effect."""

import json
import re

import pytest

from memory_bank.events import ToolCall
from memory_bank.guard import decide, matching, policy, policy_commands
from memory_bank.guard.policy_file import PolicyFile, Rule
from memory_bank.text import host_formats
from support.machine import write

SHOP = "/home/ada/src/shop"


def exported(token, mode="deny", *, to_user=False):
    return policy_commands.cursor_patterns(Rule("", host_formats.parse_token(token), mode), SHOP, to_user=to_user)


def cursor_glob(pattern, text):
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text))


def cursor_matches_command(pattern, command):
    """Whole leading words; or a program, a colon, and a glob over all the arguments."""
    program, colon, rest = pattern.partition(":")
    if not colon:
        return f"{command} ".startswith(f"{pattern} ")
    name, _, arguments = command.partition(" ")
    return name == program and cursor_glob(rest, arguments)


def policy_of(*documents):
    sources = [PolicyFile(f"{number}.json", "user", json.dumps(each)) for number, each in enumerate(documents)]
    return policy.Policy(None, SHOP, sources)


@pytest.mark.parametrize("pattern", ["src/**", "./src", "src", "src/**/*.py", "shop", "s*", "*.xcodeproj", ".env*"])
def test_an_exported_path_covers_the_same_files_of_the_project(pattern):
    rules = policy_of({"permissions": {"deny": [f"Write({pattern})"]}})
    forms = exported(f"Write({pattern})")
    for name in ("README.md", "src/a.py", "src/b/c.py", "lib/src/a.py", "shop/a", "A.xcodeproj/a", "lib/.env"):
        path = f"{SHOP}/{name}"
        is_denied = decide.decide(rules, ToolCall("write", paths=(path,))).mode == "deny"
        assert any(cursor_glob(form, path) for form in forms) == is_denied, name


COMMANDS = (
    "git push",
    "git push origin main",
    "git push -f",
    "git pushy",
    "git status",
    "npm run db",
    "npm run db:drop",
)


@pytest.mark.parametrize("mode", ["allow", "deny"])
@pytest.mark.parametrize(
    "pattern",
    ["git push:*", "git push *", "git push*", "git push:-f*", "git:push*", "git", "npm run db:*", "npm run db:drop"],
)
def test_an_exported_command_covers_the_same_commands(pattern, mode):
    forms = exported(f"Shell({pattern})", mode)
    for command in COMMANDS:
        ours = matching.covers_command(pattern, command.split(), widely=mode == "deny")
        assert any(cursor_matches_command(form, command) for form in forms) == ours, command


@pytest.mark.parametrize(
    "token", ["Write(src/**)", "Write(src)", "Read(?.txt)", "Shell(git * -f)", "WebFetch(a.*.org)"]
)
def test_what_the_users_file_cannot_express_is_refused(token):
    with pytest.raises(policy_commands.NotExpressible):
        exported(token, to_user=True)


def test_an_export_lists_what_is_left_out_or_wider_and_check_finds_an_old_entry(machine, project):
    above = project.path.parent.name
    deny = [f"Write({above}/**)", "Shell(git push:*)", "Read(.env*)", "Read(?.txt)"]
    write(machine.config / "policy.json", json.dumps({"permissions": {"deny": deny}}))
    old = {"permissions": {"allow": [], "deny": [f"Write(**/{above}/**)", "Shell(git push:*)"]}}
    cli_json = project.write(".cursor/cli.json", json.dumps(old))
    said = project.mb("policy", "export").stdout
    assert "Left out, deny Read(?.txt)" in said and "Wider in Cursor, deny Read(.env*)" in said
    assert {f"Write({project.path}/{above}/**)", "Shell(git push)"} < set(
        json.loads(cli_json.read_text())["permissions"]["deny"]
    )
    whole, push = [each["message"] for each in project.json("policy", "check", code=1)["findings"]]
    assert "every file of this project" in whole and "write Shell(git push)" in push


def advice(*documents):
    return [message for _, message in policy_commands.ineffective_rules(policy_of(*documents))]


@pytest.mark.parametrize(
    ("allow", "deny", "is_covered"),
    [
        ("Read(.env.example)", "Read(.env*)", True),
        ("Write(vendor/ours/**)", "Write(vendor)", True),
        ("Shell(git push:--dry-run*)", "Shell(git push)", True),
        ("Shell(git status)", "Shell(git)", True),
        ("Mcp(db:select_*)", "Mcp(DB:*)", True),
        ("WebFetch(docs.example.com)", "WebFetch(*.example.com)", True),
        ("Read(.env*)", "Read(.env)", False),
        ("Read(.env.example)", "Write(.env*)", False),
        ("Read(*.md)", "Read(docs/**)", False),
        ("Shell(git)", "Shell(git push)", False),
        ("Shell(git push)", "Shell(git:push)", False),
        ("Mcp(db:*)", "Mcp(db:drop_*)", False),
    ],
)
def test_an_allow_is_named_only_if_a_deny_covers_all_of_it(allow, deny, is_covered):
    found = advice({"permissions": {"allow": [allow], "deny": [deny]}})
    assert len(found) == is_covered
    if is_covered:
        remedy = json.loads("{" + found[0].partition("a named rule with ")[2] + "}")
        assert advice({"permissions": {"allow": [allow]}, "rules": [{"action": deny, "mode": "deny", **remedy}]}) == []


def test_a_priority_does_not_help_against_another_file_and_a_conditional_deny_covers_nothing():
    exception = {"rules": [{"action": "Read(.env.example)", "mode": "allow", "priority": 5}]}
    denial = {"permissions": {"deny": ["Read(.env*)"]}}
    assert "in 1.json covers it" in advice(exception, denial)[0]
    assert advice(exception, denial | exception) == []
    with_exception = {"action": "Read(.env*)", "mode": "deny", "except": ["Read(.env.example)"]}
    assert advice({"permissions": {"allow": ["Read(.env.example)"]}, "rules": [with_exception]}) == []
    for_interns = {"action": "Read(.env*)", "mode": "deny", "agent": "intern-*"}
    assert advice({"permissions": {"allow": ["Read(.env.example)"]}, "rules": [for_interns]}) == []


@pytest.mark.parametrize("name", ["policy.json", "policy.md"])
def test_check_says_that_a_policy_in_a_fence_has_no_effect(project, name):
    write(project.bank / name, '\ufeffOur rules:\r\n```json\r\n{"permissions": {"deny": ["Shell(dropdb)"]}}\r\n```\r\n')
    said = project.mb("policy", "check", code=1).stdout
    assert "Markdown fence has no effect" in said and "policy.json" in said


def test_check_shows_how_an_exception_works(machine, project):
    permissions = {"allow": ["Read(.env.example)"], "deny": ["Read(.env*)"]}
    write(machine.config / "policy.json", json.dumps({"permissions": permissions}))
    said = project.mb("policy", "check", code=1).stdout
    assert "allow Read(.env.example) has no effect" in said and '"except": ["Read(.env.example)"]' in said
