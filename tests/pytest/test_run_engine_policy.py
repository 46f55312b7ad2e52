"""A stage's diff is held against the policy, whether or not its agent asked."""

import json
import re
from pathlib import Path

import pytest

from support.machine import write
from support.plans import BRANCH, Workshop, stage, stages, statuses

COMMIT = "git add -A && git -c user.name=A -c user.email=a@example.invalid commit -qm work"


@pytest.fixture
def shop(bare_machine):
    return Workshop(bare_machine)


def set_policy(shop, **permissions):
    return write(shop.bank / "policy.json", json.dumps({"permissions": permissions}))


def audited(shop, decision):
    lines = (shop.machine.state / "audit" / "current.jsonl").read_text().split("\n")
    return [row for row in map(json.loads, filter(None, lines)) if row["decision"] == decision]


def quietly(shop, *commands):
    """A stage for each command, which its agent runs without asking."""
    shop.plan(*(stage(number, verify="true") for number in range(1, len(commands) + 1)))
    shop.script({str(number): [[["quietly", command]]] for number, command in enumerate(commands, 1)})


def hand_in(report, name):
    (dispatch,) = json.loads(Path(report["wave_files"][0]).read_text())["dispatches"]
    write(Path(dispatch["worktree"], name), "x")
    write(Path(dispatch["expected_artifact"]), '{"status": "done", "summary": "Made it.", "open_boxes": []}')


def test_denied_changes_of_every_kind_are_held_back_audited_and_kept(shop):
    shop.project.write("keys/old.txt", "old\n")
    set_policy(shop, deny=["Write(keys/**)", f"Write({shop.project.path}/pinned.txt)"])
    shop.project.mb("remember", "Never edit the lock file", "--deny", "Write(*.lock)")
    cases = {
        "echo x > 'keys/new é.txt'": "keys/new é.txt",
        f"echo x > keys/made.txt && {COMMIT}": "keys/made.txt",
        "rm keys/old.txt": "keys/old.txt",
        "git mv keys/old.txt free.txt": "keys/old.txt",
        "echo x > pinned.txt": "pinned.txt",
        "echo x > deps.lock": "deps.lock, by instruction:",
        "echo {} > .memory-bank/policy.json": "policy.json, by built-in:self-approval",
    }
    quietly(shop, *cases, "echo x > fine.txt")

    report = shop.run("--unattended", "--retries", "0", code=1)

    assert statuses(report) == ["failed"] * len(cases) + ["done"]
    for each, named in zip(stages(report).values(), cases.values(), strict=False):
        assert named in each["problem"] and Path(each["worktree"]).is_dir()
    assert Path(stages(report)["1"]["worktree"], "keys/new é.txt").exists()
    assert shop.merged() == ["fine.txt"]
    assert len(audited(shop, "deny")) == len(cases)


def test_a_tracked_log_may_grow_but_not_lose_entries(shop):
    shop.project.mb("log", "An early entry")
    shop.project.git("add", "--force", ".memory-bank/progress.md")
    quietly(shop, "echo '- more' >> .memory-bank/progress.md", "echo '# Progress' > .memory-bank/progress.md")
    shop.project.mb("log", "An entry that no worktree has")

    report = shop.run("--unattended", "--retries", "0", code=1)

    assert statuses(report) == ["done", "failed"]
    assert "built-in:progress-log" in stages(report)["2"]["problem"]


def test_an_agent_that_undoes_its_change_merges_with_no_trace_of_it(shop):
    set_policy(shop, deny=["Write(keys/**)"])
    shop.plan(stage(1))
    shop.script({"1": [[["put", "1.txt", "x"], ["put", "keys/a", "x"]], [["quietly", "rm keys/a"]]]})
    shop.run("--unattended")
    assert "the policy denies (keys/a" in shop.heard("turn")[1]["prompt"]
    assert shop.project.git("log", "--format=", "--name-only", f"main..{BRANCH}").split() == ["1.txt"]


def test_work_is_never_committed_straight_to_the_runs_branch(shop):
    quietly(shop, f"git switch -q {BRANCH} && echo x > unchecked.txt")
    assert "switched to" in stages(shop.run("--unattended", code=1))["1"]["problem"]
    assert shop.merged() == []


@pytest.mark.parametrize("by_instruction", [False, True])
def test_a_denial_lifted_during_the_run_holds_until_the_run_is_over(shop, by_instruction):
    shop.plan(stage(1), stage(2, after="1", verify="true"))
    if by_instruction:
        shop.project.mb("remember", "Never edit the keys", "--deny", "Write(keys/**)")
        source = shop.project.private / "instructions.md"
    else:
        source = set_policy(shop, deny=["Write(keys/**)"])
    hand_in(shop.run("--in-chat"), "1.txt")
    source.unlink()
    hand_in(shop.run("--in-chat"), "keys/a")

    report = shop.run("--in-chat", code=1)

    assert "denied when the run began (keys/a" in stages(report)["2"]["problem"]
    assert shop.merged() == ["1.txt"]
    assert shop.run("--in-chat")["status"] == "done"


def test_an_ask_rule_waits_for_the_users_approval_of_that_content(shop):
    set_policy(shop, ask=["Write(1.txt)"])
    shop.plan(stage(1))
    hand_in(shop.run("--in-chat"), "1.txt")

    def approve_what_is_held():
        held = stages(shop.run("--in-chat", code=1))["1"]
        assert shop.merged() == []
        shop.project.mb("approvals", "approve", re.findall(r"approve (\w+)", held["problem"])[0])
        return Path(held["worktree"])

    write(approve_what_is_held() / "1.txt", "something else")
    approve_what_is_held()

    assert shop.run("--in-chat")["status"] == "done"
    assert (len(audited(shop, "ask")), len(audited(shop, "allow"))) == (2, 1)


def test_at_a_terminal_an_ask_rule_asks_once_for_each_file(shop):
    set_policy(shop, ask=["Write(*.txt)"])
    shop.plan(stage(1), stage(2, after="1"), stage(3, after="2"))
    shop.script({number: [[["put", f"{number}.txt", "x"]]] for number in "23"})
    assert statuses(shop.run(stdin="y\ny\nn\n", code=1)) == ["done", "done", "failed"]
    assert shop.merged() == ["1.txt", "2.txt"]


def test_a_broken_policy_stops_a_chats_run_too(shop):
    shop.plan(stage(1))
    write(shop.bank / "policy.json", '{"permissions": ')
    assert "policy is broken" in shop.project.mb("run", "shop", "--in-chat", code=1).stderr
