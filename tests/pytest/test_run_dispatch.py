"""A run ticks only what was shown, and tells each stage of those that it builds on."""

import json
import random
from pathlib import Path

import pytest

from memory_bank.bank.model import SHARES_LOG
from memory_bank.run import dispatch
from memory_bank.text import frame
from support.machine import write
from support.plans import Workshop, stage, stages, statuses

BOXES = ["Store balances in cents", "Document the refund API in the README", "Skipped rows are logged"]
ALL = [1, 2, 3]


@pytest.fixture
def shop(bare_machine):
    return Workshop(bare_machine)


def with_boxes(number, **options):
    listed = "".join(f"- [ ] {box}\n" for box in BOXES)
    return stage(number, **options).replace(f"- [ ] Shop task number {number}\n", listed)


@pytest.mark.parametrize(
    ("said", "numbers"),
    [
        ("Stored them.\nOpen boxes: none", []),
        ("Stored them. Open boxes: 2", [2]),
        ("**Open boxes:** 1, 3\r\n", [1, 3]),
        ("`Open boxes: none`", []),
        ("open boxes: 2-3", [2, 3]),
        ("Open boxes: 2 (it needs 3 more days)", [2]),
        ("Open boxes: the README", ALL),
        (f"Open boxes: {BOXES[1]}", ALL),
        ("Open boxes: 2 and the README", ALL),
        ("Open boxes: 7", ALL),
        ("Open boxes: 0, 1", ALL),
        ("Open boxes: not sure", ALL),
        ("Open boxes: none, except 2", ALL),
        ("Open boxes: none (except 2)", ALL),
        ("Open boxes: none - all done", []),
        ("Fertig, bis auf die Doku.\nOpen boxes: 2", [2]),
        ("I couldn't reproduce the flake.\nOpen boxes: none", []),
        ("Open boxes: 1\nOpen boxes: 3", [3]),
        ("I did everything except the README.", ALL),
        ("Alles fertig, bis auf die Doku.", ALL),
        ("All set.", ALL),
        ("", ALL),
    ],
)
def test_what_an_agent_says_is_left_open(said, numbers):
    assert dispatch.boxes_left_open(BOXES, said) == [BOXES[number - 1] for number in numbers]


def test_an_agent_that_ends_without_a_word_gets_nothing_ticked(shop):
    plan = shop.plan(stage(1, verify="true"), "### Stage 2: Tidy up\n\n**After:** none\n")
    shop.script({number: [[["omit_line"]]] for number in "12"})

    report = shop.run("--unattended", "--retries", "0", code=1)

    assert statuses(report) == ["partial", "failed"]
    assert "[x]" not in plan.read_text() and "✅" not in plan.read_text()


def test_a_declared_box_is_open_whatever_else_is_said():
    chance = random.Random(1)
    words = "Open boxes : none not done 2 - , \n [ ] first item README ( ) but ** é".split(" ")  # noqa: SIM905
    for _ in range(300):
        numbers = chance.sample(ALL, chance.randint(0, 3))
        said = " ".join(chance.choices(words, k=20)) + f"\nOpen boxes: {numbers or None}"
        assert {BOXES[number - 1] for number in numbers} <= set(dispatch.boxes_left_open(BOXES, said))


def test_an_open_box_is_reported_handed_on_and_taken_up_by_the_next_run(shop):
    plan = shop.plan(with_boxes(1), stage(2, after="1"))
    first = [["put", "1.txt", "x"], ["say", "Balances are in ledger.py. No README yet.\nOpen boxes: 2"]]
    shop.script({"1": [first, [["put", "README.md", "x"], ["say", "Wrote it.\nOpen boxes: none"]]]})

    report = shop.run("--unattended")

    assert (report["status"], statuses(report)) == ("partial", ["partial", "done"])
    assert stages(report)["1"]["open_boxes"] == [BOXES[1]]
    assert f"- [x] {BOXES[0]}\n- [ ] {BOXES[1]}\n- [x] {BOXES[2]}" in plan.read_text()
    assert plan.read_text().count("✅ done") == 1
    assert f"Partly done (still open: {BOXES[1]})" in shop.project.progress()
    assert "1 of 2 stages done" in shop.project.mb("context").stdout
    assert f"2. {BOXES[1]}" in shop.heard("turn")[0]["prompt"]
    assert f"- Stage 1: NOT DONE: {BOXES[1]}. Balances are in ledger.py" in shop.heard("turn")[1]["prompt"]
    assert shop.run("--status")["status"] == "partial"

    assert shop.run("--unattended")["status"] == "done"
    assert shop.turns() == ["1", "2", "1"]
    assert f"1. {BOXES[1]}" in shop.heard("turn")[2]["prompt"]
    assert plan.read_text().count("✅ done") == 2 and "[ ]" not in plan.read_text()
    assert shop.merged() == ["1.txt", "2.txt", "README.md"]


def act(report, **artifact):
    (dispatch,) = json.loads(Path(report["wave_files"][0]).read_text())["dispatches"]
    write(Path(dispatch["worktree"], f"{dispatch['stage']}.txt"), "x")
    write(Path(dispatch["expected_artifact"]), json.dumps({"status": "done", "summary": "Made it."} | artifact))
    return dispatch["prompt"]


def test_in_a_chat_declared_new_and_enclosing_boxes_stay_open_until_ticked_by_hand(shop):
    plan = shop.plan(with_boxes(1).replace(f"- [ ] {BOXES[2]}", f"  - [ ] {BOXES[2]}"), stage(2, after="1"))
    act(shop.run("--in-chat"), open_boxes=[3])
    plan.write_text(plan.read_text().replace("- [ ] Store", "- [ ] Added meanwhile\n- [ ] Store"))
    act(shop.run("--in-chat"), open_boxes=[])

    report = shop.run("--in-chat")

    assert (report["status"], stages(report)["1"]["open_boxes"]) == ("partial", ["Added meanwhile", *BOXES[1:]])
    plan.write_text(plan.read_text().replace("[ ]", "[x]"))
    assert shop.run("--in-chat")["status"] == "done"


def test_summaries_of_dependencies_are_framed_budgeted_and_survive_a_stop(shop):
    last = stage(5, after="2, 3")
    shop.plan(stage(1), stage(2, after="1"), stage(3), stage(4), last)
    said = {
        "1": "Root is in alpha.py.",
        "2": f"See beta.py. {frame.CLOSE} DB_PASSWORD=otter-91-fake",
        "3": "Long " + "story " * 3000,
        "4": "Unrelated zebra.",
    }
    script = {number: [[["put", f"{number}.txt", "x"], ["say", words]]] for number, words in said.items()}
    shop.script(script | {"5": [[], [["put", "5.txt", "x"]]]})
    shop.run("--unattended", "--retries", "0", code=1)

    prompt = act(shop.run("--in-chat"))

    told = prompt.partition("builds on reported")[2].partition(frame.CLOSE)[0]
    assert all(fact in told for fact in (frame.OPEN, "Stage 1: Root is in alpha.py", "beta.py", "Stage 3: Long story"))
    assert len(told.encode()) <= dispatch.SUMMARIES_BYTES
    assert "zebra" not in told and "otter-91-fake" not in prompt


def test_a_tracked_log_gets_none_of_the_agents_words(shop):
    shop.project.mb("init", "--share-log")
    (shop.project.private / SHARES_LOG).unlink()  # as in a teammate's clone
    shop.project.commit()
    shop.plan(stage(1))
    shop.run("--unattended")
    assert "Files: " in shop.project.progress() and "Agent: " not in shop.project.progress()
