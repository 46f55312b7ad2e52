"""An offer at a prompt repeats nothing that the chat has, and answers no question about the chat itself."""

import json

import pytest

GOAL = "Verify Stripe webhook signatures"
FINDING = "Stripe webhook signatures are computed over the raw body, so the JSON middleware must skip that route."
NEW_WORK = "Verify the Stripe webhook signatures on the refund route"


@pytest.fixture
def shop(bare_machine):
    bare_machine.mb("install", "--agent=cursor", "--agent=claude-code")
    yield bare_machine.project()
    assert bare_machine.hook_errors() == []


def told_claude(project, event, **fields):
    machine = project.machine
    [group] = json.loads((machine.home / ".claude/settings.json").read_text())["hooks"][event]
    payload = json.dumps({"session_id": "new", "cwd": str(project.path), **fields})
    answer = json.loads(machine.run("/bin/sh", "-c", group["hooks"][0]["command"], stdin=payload).stdout)
    return answer.get("hookSpecificOutput", {}).get("additionalContext", "")


def test_a_chat_that_the_brief_told_whole_is_not_offered_again(shop):
    shop.chat().work(GOAL, "hooks.py", FINDING)
    assert FINDING in told_claude(shop, "SessionStart", source="startup")
    assert told_claude(shop, "UserPromptSubmit", prompt=NEW_WORK) == ""


def test_a_host_that_can_lose_the_brief_gets_the_offer_too(shop):
    shop.chat().work(GOAL, "hooks.py", FINDING)
    later = shop.chat()
    assert FINDING in later.start()
    assert FINDING in later.prompt(NEW_WORK)


def test_only_the_turn_that_the_brief_left_out_is_offered(shop):
    ending = "The logger is now called audit_log in every module that had imported it."
    shop.chat().work(GOAL, "hooks.py", FINDING).work("Rename the logger", "log.py", ending)
    brief = told_claude(shop, "SessionStart", source="startup")
    offer = told_claude(shop, "UserPromptSubmit", prompt=NEW_WORK)
    assert ending in brief and FINDING not in brief
    assert FINDING in offer and "audit_log" not in offer


def test_a_chat_that_the_brief_only_listed_is_offered_with_its_ending(shop):
    ending = (
        f"{FINDING} Each check now allows for a clock that is five minutes off, and refuses anything older than that."
    )
    ending += " A refused call is answered with status 400 and counted, so that an alert fires after ten in an hour."
    shop.chat().work(GOAL, "hooks.py", ending)
    shop.chat().work("Restyle the footer", "footer.css")
    brief = told_claude(shop, "SessionStart", source="startup")
    assert GOAL in brief and "status 400" not in brief
    assert "status 400" in told_claude(shop, "UserPromptSubmit", prompt=NEW_WORK)


def test_a_reversal_is_repeated_when_the_same_work_is_proposed(shop):
    reverted = "Reverted: the exchange rates are fetched live again, since those in Redis went stale."
    chat = shop.chat().work("Cache the exchange rates in Redis", "rates.py", "Rates are now cached in Redis.")
    chat.work("Revert that", "rates.py", reverted)
    assert reverted in told_claude(shop, "SessionStart", source="startup")
    assert reverted in told_claude(shop, "UserPromptSubmit", prompt="Let's cache exchange rates in Redis")


@pytest.mark.parametrize(
    ("question", "is_served"),
    [
        ("Why did we verify Stripe webhook signatures by hand?", True),
        ("Looks good. So how was the Stripe webhook signature verified?", True),
        ("Have we ever hit this with Stripe webhook signatures?", True),
        ("When did we decide that Stripe webhook signatures are verified?", True),
        ("For the Stripe webhook signatures, which body did we verify?", True),
        ("How did we verify these Stripe webhook signatures before?", True),
        ("This works. What was the Stripe webhook signature computed over?", True),
        ("Did we just break these Stripe webhook signatures?", False),
        ("Why was this Stripe webhook signature refused?", False),
        ("Should the Stripe webhook signature match what was sent?", False),
    ],
)
def test_late_in_a_chat_only_a_question_that_reaches_beyond_it_brings_another(project, question, is_served):
    project.chat().work(GOAL, "hooks.py", FINDING)
    chat = project.chat()
    for prompt in ("Restyle the footer", "Make it blue", "A little darker", "Centre the links"):
        chat.prompt(prompt)
    assert ("raw body" in chat.prompt(question)) == is_served
