"""Reading plans, `mb plan`, `mb verify` and `mb run --dry-run`."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_bank.bank import resolver
from memory_bank.bank.plan import MAX_STAGES, parse
from memory_bank.errors import MemoryBankError
from memory_bank.run import bank_files
from support.machine import snapshot, write
from support.plans import Workshop, stage

PREDECESSOR = """---
type: feature
status: in_progress
depends_on: []
---
# Plan: feature — basket

**Baseline commit:** 0a1b2c3

## Phase 1: Groundwork

<!-- mb-stage:1 -->
### Stage 1: Model

**DoD (SMART):**
- [x] A basket holds lines

<!-- mb-stage:2 -->
### Stage 2: Totals

#### Task 1: Rounding

**DoD:**
- ⬜ Totals include tax

---

## Gate

- [ ] A customer can pay
"""


def outline(content):
    return [(each.id, each.title, each.after, each.verify) for each in parse("p.md", content).stages]


@pytest.fixture
def shop(bare_machine):
    return Workshop(bare_machine)


@pytest.mark.parametrize(
    "second",
    [
        "### Stage 3: Pay\n**After:** 1, 2\n**Verify:** `make pay`",
        "## STAGE 03 — Pay\n\n\n- **after**: Stages 1 and 2\n- **VERIFY**: `make pay` must pass",
        "#### **Stage 3. Pay**\n* After: 1-2 (both)\n* Verify: ``make pay``\n---",
        "### Stage 3: Pay\n__Depends on:__ #1; #2.\n**Verify:**\n\n```sh\nmake pay\n```",
        "Stage 3: Pay\n---\n**After:** `1`, `2`\n1. Verify: `make pay`\nBefore: slow\nAfter: quick",
        "### Stage 3: Pay\nAfter: 1 2\nVerify: `make pay`\n"
        "```\n### Stage 4\nVerify: `no`\n```\n<!--\nVerify: `no`\n-->",
    ],
)
def test_spellings_of_one_stage(second):
    found = outline(f"### Stage 1: A\n### Stage 2: B\n\n{second}\n")
    assert found == [("1", "A", [], []), ("2", "B", ["1"], []), ("3", "Pay", ["1", "2"], ["make pay"])]


def test_predecessors_plan_loads():
    plan = parse("plans/basket.md", PREDECESSOR)
    assert [(each.name, each.after, each.is_marked_done) for each in plan.stages] == [
        ("Stage 1: Model", [], True),
        ("Stage 2: Totals", ["1"], False),
    ]
    assert "Rounding" in plan.stages[1].text and "customer" not in plan.stages[1].text
    assert "0a1b2c3" in plan.introduction and "mb-stage" not in plan.introduction + plan.stages[0].text
    assert [item.text for item in plan.items] == ["A customer can pay"]
    assert [each[0] for each in outline("## Sprint 1: A\n## Sprint 2: B")] == ["1", "2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("### Stage 1: A\n**After:** 2\n### Stage 2: B", r"p.md:2: .*cycle \(\d after \d after \d\)"),
        ("### Stage 1: A\n\n**After:** 1", "p.md:3: .*cycle"),
        ("### Stage 1: A\n### Stage 2: B\n**After:** 7", "p.md:3: .*unknown stage 7"),
        ("### Stage 1: A\n### Stage 1: B", "p.md:2: stage 1 is also on line 1"),
        ("### Stage 1: A\n**After:** lunch", "p.md:2: After has 'lunch'"),
        ("### Stage 1: A\n**Verify:** remove the cache and look", "p.md:2: Verify needs a command in backticks"),
        ("### Stage 1: A\n**Verify:** `a` and `b`", "p.md:2: .*its own line"),
        ("### Stage 1: A\n**Setup:** `make`", "p.md:2: Setup belongs to the whole plan"),
        ("### Stage 1: A\nSo:\n```\n### Stage 2: B", "p.md:2: a code fence"),
        ("# Just prose", "has no stages"),
        ("".join(f"### Stage {number}\n" for number in range(MAX_STAGES + 1)), "p.md:501: the limit is 500"),
    ],
    ids=lambda value: value[:30],
)
def test_faults_are_refused_with_their_line(content, message):
    with pytest.raises(MemoryBankError, match=message):
        parse("p.md", content)


PIECES = ["### Stage ", "## Task ", "1", "2", "1.2", ": ", "**After:** ", "**Verify:** ", "**Setup:** ", "**Status:** "]
PIECES += ["`", "```", "\n", "\n", "\n", "---", "<!--", "-->", "- [ ] ", "none", "-", "✅", "```markdown\n", "٣", "²"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=50), st.sampled_from(["", "### Stage 1\n"]))
def test_any_text_gives_a_sound_plan_or_a_one_line_refusal(pieces, opening):
    content = opening + "".join(pieces)
    try:
        plan = parse("p.md", content)
    except MemoryBankError as error:
        assert re.match(r"p\.md(:\d+:| has no stages)", str(error)) and "\n" not in str(error)
        return
    earlier = set()
    for wave in plan.waves():
        assert all(set(each.after) <= earlier for each in wave)
        earlier |= {each.id for each in wave}
    assert len(earlier) == len(plan.stages)
    assert all(command.removeprefix("set -e\n") in content for each in plan.stages for command in each.verify)


COMMANDS = st.text("ab $|&;'\"<!->*_#\\é", min_size=1).map(lambda text: f"run {text}x")


@given(st.lists(st.tuples(st.sets(st.integers(1, 8)), COMMANDS), min_size=1, max_size=8), st.randoms())
def test_a_written_plan_reads_back(rows, random):
    wanted = [
        (str(number), f"Part {number}", [str(other) for other in sorted(after) if other < number], [command])
        for number, (after, command) in enumerate(rows, 1)
    ]
    random.shuffle(wanted)
    assert outline("".join(stage(n, after=", ".join(a) or "none", verify=v[0]) for n, _, a, v in wanted)) == wanted


def test_ticking_keeps_every_other_byte(shop):
    before = ("\ufeff" + PREDECESSOR.replace("**DoD:**", "<private>\nkeep\n</private>")).replace("\n", "\r\n")
    path = write(shop.bank / "plans" / "basket.md", before)
    bank = resolver.require(str(shop.project.path))
    plan = bank_files.load_plan(bank, "basket")

    for _ in range(2):
        bank_files.tick_plan(bank, plan, plan.stages[1], "done")

    after = before.replace("⬜", "✅").replace(": Totals\r\n", ": Totals\r\n\r\n**Status:** ✅ done\r\n")
    assert path.read_bytes() == after.encode()


def test_a_scaffold_has_a_safe_name_and_loads_but_cannot_pass(shop):
    path = shop.project.json("plan", "Gift cards: {v2}/../x")["path"]
    assert re.fullmatch(r"\.memory-bank/plans/\d{4}-\d\d-\d\d_feature_gift-cards-v2-x\.md", path)
    assert [each["state"] for each in shop.project.json("verify", path, code=1)["stages"]] == ["failed", "failed"]


def test_a_plan_is_never_overwritten(shop):
    shop.project.mb("plan", "Gift cards: {v2}/../x")
    assert "exists already" in shop.project.mb("plan", "Gift cards: v2 x", code=1).stderr


def test_a_name_that_fits_two_plans_is_refused(shop):
    shop.project.mb("plan", "Gift cards")
    shop.project.mb("plan", "Gift wrap")
    assert "2 plans match" in shop.project.mb("verify", "gift", code=1).stderr


def test_verify_reports_checks_and_open_items_and_changes_nothing(shop):
    plan = shop.plan(stage(1, verify="true"), stage(2, verify="echo no till; false"), stage(3, verify=""))
    before = snapshot(shop.project.path)

    report = shop.project.json("verify", "shop", code=1)

    assert [each["state"] for each in report["stages"]] == ["passed", "failed", "unchecked"]
    assert report["stages"][1]["checks"][0]["output"] == "no till"
    assert report["stages"][0]["open_items"] == [{"line": 10, "text": "Shop task number 1"}]
    assert snapshot(shop.project.path) == before
    write(plan, plan.read_text().replace("; false", "").replace("[ ]", "[x]"))
    assert "0 stages failing, 0 open items" in shop.project.mb("verify", "shop").stdout


def test_dry_run_shows_waves_and_commands_and_runs_nothing(shop):
    shop.plan(stage(1), stage(2), stage(3, after="1, 2", verify="touch ran\x1b[2K"), introduction="Setup: `touch ran`")
    before = snapshot(shop.machine.root)

    shown = shop.project.mb("run", "shop", "--dry-run", env=shop.env).stdout

    facts = ("agent acp", "touch ran", "Wave 1", "test -f 1.txt", "test -f 2.txt", "Wave 2", "(after 1, 2)")
    assert [shown.index(fact) for fact in facts] == sorted(shown.index(fact) for fact in facts)
    assert "\x1b" not in shown
    assert snapshot(shop.machine.root) == before


def test_links_out_of_the_bank_are_not_followed(shop):
    outside = write(shop.machine.root / "outside" / "far.md", stage(1))
    shop.plan(stage(1))
    (shop.bank / "plans" / "far.md").symlink_to(outside)
    (shop.bank / "tmp").symlink_to(outside.parent)
    assert "leads out of the bank" in shop.project.mb("verify", "far", code=1).stderr
    assert "leads out of the bank" in shop.project.mb("run", "shop", "--in-chat", code=1).stderr
    assert list(outside.parent.iterdir()) == [outside]
