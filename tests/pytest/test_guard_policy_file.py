"""`mb policy init`, and a rule's exceptions. No test here runs a command that it asks about."""

import json
from pathlib import Path

import pytest

from memory_bank.guard import decide, policy, policy_commands, policy_file
from memory_bank.guard.policy_file import PolicyFile
from support.machine import write

DECISIONS = {
    "ask": (
        "git reset --hard; git -C . reset HEAD~1 --hard; git checkout -- gone.py; git checkout .; git checkout a.py; "
        "git checkout main gone.py; git checkout --ours gone.py; "
        "git checkout -f main; git restore a.py; git restore -SW a.py; git clean -fdx; "
        "git restore --staged --worktree a.py; git stash drop; git stash clear; rtk git switch --discard-changes main"
    ),
    "deny": (
        "Read(.env); Read(api/.env.production); Read(../other/.env.local); cat prod.env; cat .env.example .env; "
        "Read(.env.sample); Read(~/.ssh/deploy); Read(config/master.key); cat .env*"
    ),
    "": (
        "git checkout main; git checkout -b topic origin/main; git checkout -; git checkout docs; git reset HEAD~1; "
        "git restore --staged a.py; git clean -nfd; git stash pop; git stash push -m drop; git commit -m restore; "
        "Read(.env.example); Read(../other/.env.local.template); cp .env.example .env; source .env/bin/activate; "
        "Read(~/.ssh/id_rsa.pub); Read(src/env.py); Read(.envrc); jq -er --arg a b .env x.json; "
        "rg --max-count 1 process.env"
    ),
}


def mode_of(action, text, folder):
    source = PolicyFile("policy.json", "bank", text)
    return decide.decide(
        policy.Policy(None, str(folder), [source]), policy_commands.parse_call(action, str(folder))
    ).mode


@pytest.mark.parametrize("mode", DECISIONS)
def test_what_the_starter_decides_without_being_trusted(project, mode):
    for name in ("a.py", ".env", "docs/a.md"):
        project.write(name, "")
    write(project.path / ".git/refs/heads/docs", "")
    (project.path / ".env.sample").symlink_to(".env")
    actions = DECISIONS[mode].split("; ")
    assert [action for action in actions if mode_of(action, policy_file.STARTER, project.path) != mode] == []


def test_init_writes_a_policy_that_passes_the_check_and_never_replaces_one(project):
    path = Path(project.json("policy", "init")["path"])
    assert path == project.bank / "policy.json"
    assert project.json("policy", "check") == {"findings": []}
    read = {"tool_name": "Read", "tool_input": {"file_path": str(project.path / ".env")}}
    assert project.chat().fire("preToolUse", **read)["permission"] == "deny"
    assert "deny Read(**/.env.*): Cursor has no exceptions" in project.json("policy", "export")["left_out"]
    assert project.json("policy", "check") == {"findings": []}

    path.write_text("{}")
    project.mb("policy", "init", code=1)
    assert path.read_text() == "{}"
    assert Path(project.json("policy", "init", "--user")["path"]).read_text() == policy_file.STARTER


def test_an_exception_lifts_no_other_rule(tmp_path):
    rule = {"action": "Read(.env*)", "except": ["Read(.env.example)"], "mode": "deny", "priority": 1}
    text = json.dumps({"rules": [rule], "permissions": {"deny": ["Read(private)"]}})
    assert mode_of("Read(.env.example)", text, tmp_path) == ""
    assert mode_of("Read(private/.env.example)", text, tmp_path) == "deny"


@pytest.mark.parametrize("faulty", [[".env.example"], ["Write(.env.example)"], 3, None])
def test_a_faulty_exception_is_reported_and_the_denial_holds(tmp_path, faulty):
    text = json.dumps({"rules": [{"action": "Read(.env*)", "except": faulty, "mode": "deny"}]})
    assert "rules[0].except" in PolicyFile("policy.json", "user", text).problems[0]
    assert mode_of("Read(.env.example)", text, tmp_path) == "deny"
