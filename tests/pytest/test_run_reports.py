"""`mb run --status` before, during and after a run."""

import pytest

from support.machine import snapshot, write
from support.plans import Workshop, eventually, stage, statuses


@pytest.fixture
def shop(bare_machine):
    return Workshop(bare_machine)


def status(shop, *plans):
    before = snapshot(shop.project.path)
    report = shop.project.json("run", "--status", *plans)
    assert snapshot(shop.project.path) == before
    return report


def test_with_no_run(shop):
    shop.plan(stage(1))
    assert status(shop) == {"status": "none", "plans": [], "warnings": []}
    assert status(shop, "shop")["status"] == "not started"
    assert "name a PLAN" in shop.project.mb("run", code=2).stderr
    assert "only one of" in shop.project.mb("run", "shop", "--status", "--discard", code=2).stderr


@pytest.mark.slow
def test_a_live_run_a_killed_one_and_its_end(shop):
    shop.plan(stage(1), stage(2, after="1"))
    shop.script({"2": [[["hang"]], [["put", "2.txt", "x"]]]})
    with shop.start("--unattended") as process:
        try:
            eventually(lambda: shop.heard("hanging"))
            live = shop.project.json("run", "--status")
        finally:
            process.kill()
    eventually(lambda: not shop.survivors())
    assert (live["status"], statuses(live)) == ("running", ["done", "working"])

    killed = status(shop)
    assert (killed["status"], statuses(killed)) == ("interrupted", ["done", "waiting"])
    assert "`mb run shop` resumes" in shop.project.mb("run", "--status").stdout

    shop.run("--unattended")
    assert status(shop)["status"] == "done"


def test_a_chats_run_is_shown_beside_damaged_and_orphaned_state(shop):
    shop.plan(stage(1))
    shop.plan(stage(1), name="other")
    shop.run("--in-chat")
    write(shop.project.private / "runs" / "other.json", "{")
    write(shop.project.private / "runs" / "gone.json", "{}")

    report = status(shop)

    assert (report["status"], statuses(report)) == ("dispatch", ["dispatched"])
    (warning,) = report["warnings"]
    assert "damaged" in warning
