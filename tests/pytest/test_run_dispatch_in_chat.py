"""The protocol of adapters/cursor/dispatch.md, with the test standing in for the chat and its subagents."""

import json
from pathlib import Path

import pytest

from support.machine import write
from support.plans import Workshop, stage, stages, statuses


@pytest.fixture
def shop(bare_machine):
    return Workshop(bare_machine)


def dispatches(report):
    assert report["status"] == "dispatch"
    (path,) = report["wave_files"]
    return {each["stage"]: each for each in json.loads(Path(path).read_text())["dispatches"]}


def act(dispatch, artifact=None, **fields):
    assert dispatch["worktree"] in dispatch["prompt"] and dispatch["expected_artifact"] in dispatch["prompt"]
    write(Path(dispatch["worktree"], f"{dispatch['stage']}.txt"), "x")
    usual = {"status": "done", "summary": f"Made {dispatch['stage']}.txt", "open_boxes": []}
    done = json.dumps(usual | fields, indent=1)
    write(Path(dispatch["expected_artifact"]), artifact or "\ufeff" + done.replace("\n", "\r\n"))


def test_waves_run_to_the_end_past_a_missing_and_a_malformed_artifact(shop):
    plan = shop.plan(stage(1), stage(2), stage(3), stage(4, after="1-3"))

    report = shop.run("--in-chat")
    first = dispatches(report)
    assert report["wave_files"] == [str(shop.bank / "tmp" / "wave-shop-1-dispatches.json")]
    assert list(first) == ["1", "2", "3"]
    assert first["1"]["prompt"].startswith("[MEMORY BANK: ACTIVE]")
    assert shop.project.git("status", "--porcelain") == ""
    act(first["1"], lessons=["The till must be opened before noon."])
    act(first["3"], '{"status": "done", "summ')

    second = dispatches(shop.run("--in-chat"))
    assert [(each["stage"], each["attempt"]) for each in second.values()] == [("2", 2), ("3", 2)]
    assert "the artifact is missing" in second["2"]["prompt"]
    assert "the artifact is malformed" in second["3"]["prompt"]
    assert "opened before noon" in second["2"]["prompt"]
    assert shop.merged() == ["1.txt"]
    for dispatch in second.values():
        act(dispatch)

    (last,) = dispatches(shop.run("--in-chat")).values()
    assert {"1.txt", "2.txt", "3.txt"} <= {path.name for path in Path(last["worktree"]).iterdir()}
    act(last)

    assert shop.run("--in-chat")["status"] == "done"
    assert shop.merged() == ["1.txt", "2.txt", "3.txt", "4.txt"]
    assert plan.read_text().count("- [x]") == len(shop.project.records()) == 4
    assert "Files: 4.txt\n- Agent: Made 4.txt" in shop.project.progress()
    assert [path.name for path in (shop.bank / "tmp").rglob("*") if path.is_file()] == [".gitignore"]
    assert shop.worktrees() == shop.heard("pid") == []


def test_a_subagents_word_is_checked_and_a_failed_stage_is_not_handed_out_again(shop):
    shop.plan(stage(1, verify="false"), stage(2), stage(3), stage(4), stage(5, after="1"))
    options = ("--in-chat", "--retries", "0", "--jobs", "2")
    first = dispatches(shop.run(*options))
    assert len(first) == 2
    act(first["1"])
    act(first["2"], status="failed", summary="No access")

    second = dispatches(shop.run(*options))
    assert list(second) == ["3", "4"]
    act(second["3"])
    act(second["4"], '{"status": "maybe"}')

    report = shop.run(*options, code=1)
    assert statuses(report) == ["failed", "failed", "done", "failed", "blocked"]
    assert stages(report)["2"]["problem"] == "the subagent gave up: No access"
    assert "status Input should be 'done' or 'failed'" in stages(report)["4"]["problem"]
    assert shop.merged() == ["3.txt"]


def test_headless_run_takes_over_from_a_chat(shop):
    shop.plan(stage(1))
    write(Path(dispatches(shop.run("--in-chat"))["1"]["worktree"], "half.txt"), "x")
    shop.run("--unattended")
    assert shop.merged() == ["1.txt", "half.txt"]


def test_worktree_that_lost_its_link_never_commits_to_the_users_checkout(shop):
    shop.plan(stage(1))
    (dispatch,) = dispatches(shop.run("--in-chat")).values()
    head = shop.project.git("rev-parse", "HEAD")
    act(dispatch)
    Path(dispatch["worktree"], ".git").unlink()

    assert "git worktree repair" in stages(shop.run("--in-chat", code=1))["1"]["problem"]
    assert shop.project.git("rev-parse", "HEAD") == head
    shop.project.git("worktree", "repair")
    assert shop.run("--in-chat")["status"] == "done"


def test_a_stages_worktree_has_the_projects_policy_and_bank(machine):
    shop = Workshop(machine)
    shop.plan(stage(1))
    (shop.bank / "policy.json").write_text('{"permissions": {"deny": ["Write(gen/**)"]}}')
    worktree = stages(shop.run("--in-chat"))["1"]["worktree"]

    answer = shop.project.chat().fire("preToolUse", tool_name="Write", tool_input={"file_path": f"{worktree}/gen/a"})
    shop.project.mb("note", "Learnt", "--body", "Use cents.", cwd=worktree)

    assert answer["permission"] == "deny" and len(list((shop.bank / "notes").iterdir())) == 1
