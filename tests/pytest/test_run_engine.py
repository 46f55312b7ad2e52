"""`mb run` from end to end, with a scripted agent: order, checks, merges, failures and resuming."""

import os
import signal
import subprocess
import venv
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from support.machine import snapshot, write
from support.plans import BRANCH, Workshop, eventually, is_running, stage, stages, statuses


@pytest.fixture
def shop(bare_machine):
    return Workshop(bare_machine)


class FinishedRun(NamedTuple):
    shop: Workshop
    plan: Path
    report: dict
    checkout_before: dict


def checkout(shop):
    return snapshot(shop.project.path, without=(".git", ".memory-bank"))


@pytest.fixture(scope="module")
def finished(module_machine):
    """A run of two stages side by side and a third after both, in a checkout with unsaved work."""
    shop = Workshop(module_machine)
    plan = shop.plan(
        stage(1),
        stage(2, verify="test -f 2.txt && test -f prepared && touch cache"),
        stage(3, after="1, 2"),
        introduction="**Setup:** `touch prepared`",
    )
    shop.script({number: [[["meet", 2], ["write", f"{number}.txt", "x"], ["say", "All set."]]] for number in "12"})
    shop.project.write("draft.py", "unsaved = True\n")
    before = checkout(shop)
    return FinishedRun(shop, plan, shop.run("--unattended"), before)


def test_stages_build_on_each_other(finished):
    assert statuses(finished.report) == ["done"] * 3
    assert {"1.txt", "2.txt", "prepared"} <= set(finished.shop.heard("turn")[2]["files"])
    assert finished.shop.merged() == ["1.txt", "2.txt", "3.txt"]


def test_a_run_leaves_the_checkout_alone_and_warns_of_uncommitted_changes(finished):
    assert finished.report["warnings"] == ["the run starts from HEAD, so it does not see your uncommitted changes"]
    assert checkout(finished.shop) == finished.checkout_before


def test_a_run_leaves_one_branch_and_no_worktree_or_process(finished):
    shop = finished.shop
    assert shop.project.git("branch", "--format=%(HEAD)%(refname:short)").split() == ["*main", BRANCH]
    assert shop.worktrees() == shop.survivors() == []


def test_finished_stages_are_ticked_in_the_plan(finished):
    plan = finished.plan.read_text()
    assert plan.count("- [x]") == plan.count("**Status:** ✅ done") == 3


def test_finished_stages_are_logged_recorded_and_briefed(finished):
    project = finished.shop.project
    assert project.progress().count(f"Done, on {BRANCH}") == 3
    (record,) = [text for text in project.records().values() if "Stage 1: Part 1" in text]
    assert all(fact in record for fact in ("All set.", "1.txt", "test -f 1.txt"))
    assert str(project.machine.root) not in record + project.progress()
    assert "Stage 3: Part 3" in project.mb("context").stdout


def test_a_runs_branch_can_be_verified(finished):
    assert finished.shop.project.json("verify", "shop", "--branch")["passed"]
    assert finished.shop.worktrees() == []


def test_prompt_has_the_memory_and_ends_with_its_own_stage_alone(shop):
    write(shop.bank / "status.md", "# Status\n\n**Focus:** winter sale\n")
    shop.project.mb("note", "Invoice rounding", "--body", "Invoice totals are rounded half to even.")
    mirror = "<!-- mb-plan:shop.md -->\n## Stage {0}: {1}\n- ⬜ {1}\n\n"
    titles = {1: "Invoice totals for walruses", 2: "Invoice totals for narwhals"}
    checklist = write(shop.bank / "checklist.md", "".join(mirror.format(*each) for each in titles.items()))
    first, second = stage(1, title=titles[1]), stage(2, after="1", title=titles[2])
    shop.plan(first, second, introduction="Money is in cents. <private>vault 9</private> DB_PASSWORD=otter-91-fake")

    shop.run("--unattended")

    for row, own, other in zip(shop.heard("turn"), (first, second), ("narwhals", "walruses"), strict=True):
        prompt = row["prompt"]
        facts = ("[MEMORY BANK: ACTIVE]", "winter sale", "Memories that may bear", "Money is in cents")
        assert [prompt.index(fact) for fact in facts] == sorted(prompt.index(fact) for fact in facts)
        assert "half to even" in prompt.partition("Memories that may bear")[2]
        assert prompt.endswith(own.strip())
        assert not any(hidden in prompt for hidden in (other, "vault 9", "otter-91-fake"))
    assert checklist.read_text().count("✅") == 2


def test_failed_check_goes_back_to_the_agent_and_is_fixed(shop):
    check = "touch junk; grep -q right 1.txt || (echo wanted $((6*7)) API_TOKEN=$(echo otter)-91-fake; exit 1)"
    shop.plan(stage(1, verify=check))
    shop.script({"1": [[["write", "1.txt", "wrong"]], [["write", "1.txt", "right"]]]})

    report = shop.run("--unattended")

    assert (stages(report)["1"]["status"], stages(report)["1"]["attempts"]) == ("done", 2)
    assert "wanted 42" in shop.heard("turn")[1]["prompt"]
    assert len(shop.sent("session/new")) == 1
    assert shop.merged() == ["1.txt"]
    assert shop.project.git("show", f"{BRANCH}:1.txt") == "right"
    assert not any(b"otter-91-fake" in content for content in snapshot(shop.project.private).values())


def test_failure_stops_only_its_dependents_and_a_fix_by_hand_is_taken_up(shop):
    plan = shop.plan(stage(1, verify="test -f mended"), stage(2, after="1"), stage(3))

    report = shop.run("--unattended", "--retries", "1", code=1)

    assert statuses(report) == ["failed", "blocked", "done"]
    assert sorted(shop.turns()) == ["1", "1", "3"]
    assert shop.merged() == ["3.txt"]
    assert plan.read_text().count("- [x]") == 1
    assert "Not done: Verify `test -f mended` failed (exit 1)" in shop.project.progress()
    kept = Path(stages(report)["1"]["worktree"])
    assert (kept / "1.txt").exists()

    write(kept / "mended", "")
    assert statuses(shop.run("--unattended")) == ["done"] * 3
    assert shop.turns()[3:] == ["2"]
    assert shop.merged() == ["1.txt", "2.txt", "3.txt", "mended"]
    assert shop.worktrees() == []


def test_conflict_keeps_both_sides_and_can_be_resolved(shop):
    shop.plan(*(stage(number, verify="test -f both.txt") for number in (1, 2)))
    shop.script({number: [[["meet", 2], ["write", "both.txt", f"from {number}\n"]]] for number in "12"})

    report = shop.run("--unattended", code=1)

    loser, winner = sorted(stages(report).values(), key=lambda each: each["status"])
    assert (loser["status"], winner["status"]) == ("conflict", "done")
    assert "both.txt" in loser["problem"]
    assert shop.project.git("show", f"{BRANCH}:both.txt") == f"from {winner['stage']}\n"
    kept = Path(loser["worktree"])
    assert (kept / "both.txt").read_text() == f"from {loser['stage']}\n"

    shop.machine.run("git", "merge", BRANCH, cwd=kept, code=1)
    assert "unresolved in both.txt" in stages(shop.run("--unattended", code=1))[loser["stage"]]["problem"]
    write(kept / "both.txt", "from both\n")
    shop.machine.run("git", "add", "both.txt", cwd=kept)
    shop.run("--unattended")
    assert shop.project.git("show", f"{BRANCH}:both.txt") == "from both\n"
    assert len(shop.turns()) == 2


def test_crash_garbage_and_an_early_stop_lose_nothing(shop):
    shop.plan(stage(1), stage(2), stage(3, verify="true"), stage(4, verify="true"))
    shop.script(
        {
            "1": [[["write", "half.txt", "x"], ["crash"]], [["write", "1.txt", "x"]]],
            "2": [[["garbage"], ["write", "2.txt", "x"], ["garbage"]]],
            "3": [[["crash"]]],
            "4": [[["stop", "max_tokens"]]],
        }
    )

    report = shop.run("--unattended", "--retries", "1", code=1)

    assert statuses(report) == ["done", "done", "failed", "failed"]
    assert shop.merged() == ["1.txt", "2.txt", "half.txt"]
    assert stages(report)["3"]["problem"] == "the agent exited with code 3"
    assert "out of cheese" in stages(report)["3"]["output"]
    assert "max_tokens" in stages(report)["4"]["problem"]
    assert shop.survivors() == []


@pytest.mark.slow
def test_hung_agent_and_hung_check_time_out_and_their_work_can_be_discarded(shop):
    pid_file = shop.folder / "check.pid"
    shop.plan(stage(1), stage(2, verify=f"sleep 600 & echo $! > {pid_file}; wait"))
    shop.script({"1": [[["put", "half.txt", "x"], ["hang"]]]})

    report = shop.run("--unattended", "--timeout", "3", "--check-timeout", "1", "--retries", "0", code=1)

    assert ["timed out" in each["problem"] for each in stages(report).values()] == [True, True]
    assert shop.merged("mb/stage/shop/1") == ["half.txt"]
    assert shop.survivors() == []
    assert not is_running(int(pid_file.read_text()))
    assert shop.run("--discard")["discarded"] == {"plans/shop.md": ["1", "2"]}
    assert shop.worktrees() == shop.project.git("branch", "--list", "mb/stage/*").split() == []


@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
@pytest.mark.slow
def test_the_same_command_resumes_and_repeats_nothing(shop, ending):
    shop.plan(stage(1), stage(2, after="1"), stage(3, after="2"))
    shop.script({"2": [[["write", "half.txt", "x"], ["hang"]], [["write", "2.txt", "x"]]]})
    options = ("--unattended", "--model", "swift-2")
    with shop.start(*options) as process:
        try:
            eventually(lambda: shop.heard("hanging"))
            assert "already being run" in shop.project.mb("run", "shop", env=shop.env, code=1).stderr
        finally:
            process.send_signal(signal.Signals[ending])
        said, complaints = process.communicate()
    assert ending == "SIGKILL" or "The same command resumes" in said
    assert "Traceback" not in complaints
    eventually(lambda: not shop.survivors())
    session = shop.sent("session/prompt")[1]["sessionId"]

    assert statuses(shop.run(*options)) == ["done"] * 3

    assert shop.turns() == ["1", "2", "2", "3"]
    assert shop.merged() == ["1.txt", "2.txt", "3.txt", "half.txt"]
    assert [(each["sessionId"], len(each["mcpServers"])) for each in shop.sent("session/load")] == [(session, 1)]
    chosen = [each["value"] for each in shop.sent("session/set_config_option") if each["sessionId"] == session]
    assert chosen == ["agent", "swift-2[effort=high]"] * 2
    assert len(shop.project.records()) == shop.project.progress().count("Done, on") == 3
    assert "replayed" not in "".join(shop.project.records().values())
    assert shop.worktrees() == []


@pytest.mark.slow
def test_kill_during_a_check_does_not_repeat_the_agents_work(shop):
    flag = shop.folder / "check.pid"
    shop.plan(stage(1, verify=f"test -f {flag} || (sleep 600 & echo $! > {flag}; wait)"))
    with shop.start("--unattended") as process:
        try:
            eventually(lambda: flag.exists() and flag.read_text())
        finally:
            process.kill()
    eventually(lambda: not is_running(int(flag.read_text())))

    assert statuses(shop.run("--unattended")) == ["done"]
    assert shop.turns() == ["1"]


def test_finished_stages_stay_finished_without_the_ticks_or_without_the_state(shop):
    plan = shop.plan(stage(1))
    shop.run("--unattended")
    shop.project.git("checkout", "--", ".")
    shop.run("--unattended")
    assert "- [x]" in plan.read_text()
    state = write(shop.project.private / "runs" / "shop.json", "{half")
    assert "delete it" in shop.project.mb("run", "shop", env=shop.env, code=1).stderr
    state.unlink()
    write(plan, plan.read_text() + stage(2, after="1"))
    shop.run("--unattended")
    assert shop.turns() == ["1", "2"]

    shop.project.git("branch", "-D", BRANCH)
    assert "brings its work back" in shop.run("--dry-run")["warnings"][0]


def test_several_plans_run_at_once_from_a_global_bank(bare_machine):
    shop = Workshop(bare_machine, storage="global")
    shop.plan(stage(1))
    shop.plan(stage(2), name="night shift")
    shop.script({number: [[["meet", 2], ["write", f"{number}.txt", "x"]]] for number in "12"})

    shop.run("night shift", "--unattended")

    assert (shop.merged(), shop.merged("mb/run/night-shift")) == (["1.txt"], ["2.txt"])
    assert shop.project.git("status", "--porcelain") == ""


def test_deletions_renames_and_the_agents_own_commits_are_merged_in_a_subproject(shop):
    inner = shop.project.path / "apps" / "till"
    for name in ("old.txt", "gone.txt"):
        write(inner / name, name)
    shop.bank = shop.bank.rename(inner / ".memory-bank")
    shop.plan(stage(1, verify="test -f 'né w.txt'"))
    commit = "git -c user.name=Agent -c user.email=agent@example.invalid commit -qm Mine"
    work = f"git mv old.txt moved.txt && {commit} && rm gone.txt && echo x > 'né w.txt'"
    shop.script({"1": [[["quietly", work], ["put", ".memory-bank/tmp/scratch", "x"]]]})
    for name in [name for name in shop.machine.env if name.endswith(("_NAME", "_EMAIL"))]:
        del shop.machine.env[name]  # git does not know who the user is

    shop.project.mb("run", "shop", "--unattended", env=shop.env, cwd=inner)

    found = shop.project.git("ls-tree", "-rz", "--name-only", f"{BRANCH}:apps/till").split("\0")
    assert [name for name in found if name.endswith(("txt", "scratch"))] == ["moved.txt", "né w.txt"]


def test_failed_setup_starts_no_agent(shop):
    shop.plan(stage(1), introduction="**Setup:** `echo no compiler; exit 4`")
    result = stages(shop.run("--unattended", code=1))["1"]
    assert (result["problem"], result["output"]) == ("Setup `echo no compiler; exit 4` failed (exit 4)", "no compiler")
    assert shop.heard("pid") == shop.worktrees() == []


def test_a_run_whose_branch_is_checked_out_is_refused(shop):
    shop.plan(stage(1))
    shop.project.git("checkout", "--quiet", "-b", BRANCH)
    assert "is checked out" in shop.project.mb("run", "shop", env=shop.env, code=1).stderr


def test_a_terminal_gets_a_live_table_and_can_answer(shop):
    shop.plan(stage(1, title="[bold]Till"))
    ours, theirs = os.openpty()
    env = shop.machine.env | shop.env | {"TERM": "xterm"}
    command, screen = [*shop.machine.mb_command, "run", "shop"], b""
    with subprocess.Popen(command, cwd=shop.project.path, env=env, stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        while b"for this session:" not in screen:
            screen += os.read(ours, 4096)
        os.write(ours, b"y\n")
        with suppress(OSError):
            while os.read(ours, 4096):
                pass
    os.close(ours)
    assert all(shown in screen for shown in (b"Status", b"Stage 1: [bold]Till", b"working"))
    assert shop.merged() == ["1.txt"]


def test_a_stage_that_breaks_beside_another_is_sent_back_with_both_works(shop):
    shop.project.write("old.txt", "x")
    shop.plan(stage(1, verify="test -f new.txt"), stage(2, verify="cat $(cat uses.txt)"))
    mend = [["put", "uses.txt", "new.txt"]]
    shop.script(
        {
            "1": [[["meet", 2], ["quietly", "mv old.txt new.txt"]], mend],
            "2": [[["meet", 2], ["put", "uses.txt", "old.txt"]], mend],
        }
    )

    assert shop.run("--unattended")["status"] == "done"

    assert shop.project.json("verify", "shop", "--branch")["passed"]
    assert {"new.txt", "uses.txt"} <= set(shop.heard("turn")[2]["files"])


def test_a_stage_that_breaks_an_earlier_one_is_not_merged(shop):
    plan = shop.plan(stage(1), stage(2, after="1"))
    shop.script({"2": [[["quietly", "mv 1.txt 2.txt"]]]})

    report = shop.run("--unattended", "--retries", "0", code=1)

    assert "stage 1's Verify `test -f 1.txt` failed" in stages(report)["2"]["problem"]
    assert shop.merged() == ["1.txt"] and plan.read_text().count("[x]") == 1


EDITABLE_FINDER = """\
import importlib.machinery, sys
class Finder:
    def find_spec(name, path=None, target=None):
        return importlib.machinery.PathFinder.find_spec(name, [{folder!r} + "/till" * ("." in name)])
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("installed_as", ["path", "finder"])
def test_checks_import_the_worktree_of_a_project_installed_as_editable(shop, installed_as):
    shop.project.write(".gitignore", ".venv\n__pycache__\n")
    shop.project.write("lib/till/__init__.py", "")
    shop.project.write("lib/till/prices.py", "TOTAL = 1\n")
    environment, folder = shop.project.path / ".venv", str(shop.project.path / "lib")
    venv.create(environment, symlinks=True)
    (packages,) = environment.glob("lib/*/site-packages")
    write(packages / "till_finder.py", EDITABLE_FINDER.format(folder=folder))
    write(packages / "till.pth", folder if installed_as == "path" else "import till_finder")
    check = f"{environment}/bin/python -c 'import till.prices; assert till.prices.TOTAL == 1'"
    shop.plan(*(stage(number, verify=check) for number in (1, 2, 3)))
    shop.script({"1": [[["put", "lib/till/prices.py", "TOTAL = 2"]]], "2": [[["quietly", "rm lib/till/prices.py"]]]})

    assert statuses(shop.run("--unattended", "--retries", "0", code=1)) == ["failed", "failed", "done"]

    shop.project.write("lib/till/prices.py", "TOTAL = 'unsaved'\n")
    assert shop.project.json("verify", "shop", "--branch", code=1)["stages"][0]["state"] == "passed"
