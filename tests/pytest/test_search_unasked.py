"""At a prompt, an earlier chat is offered only to a question about the past."""

import time

import pytest

GOAL = "Verify Stripe webhook signatures"
FINDING = "Stripe webhook signatures are computed over the raw body, so the JSON middleware must skip that route."


def test_new_work_brings_no_earlier_chat_however_alike(project):
    project.chat().work(GOAL, "hooks.py", FINDING)
    chat = project.chat()
    chat.start()
    assert "raw body" not in chat.prompt("Verify the Stripe webhook signatures on the refund route")
    assert "raw body" in chat.prompt("How did we verify Stripe webhook signatures?")


@pytest.mark.parametrize(
    ("question", "rule", "amendment"),
    [
        (
            "What did we decide about the webhook retry limit?",
            ("Decide the webhook retry limit", "We decided that the webhook retry limit is three attempts."),
            ("Partners lose events overnight, so raise the webhook retry limit", "It is eight attempts now."),
        ),
        (
            "Remind me how long invoice exports are kept",
            ("How long should invoice exports be kept?", "Invoice exports are kept for three weeks."),
            ("Legal wants invoice exports kept longer", "They stay for eight years from now on."),
        ),
    ],
)
def test_an_amendment_comes_before_the_rule_and_is_dated(project, question, rule, amendment):
    for prompt, answer in (rule, amendment, ("Restyle the footer", "It is blue.")):
        project.chat().work(prompt, answer=answer)
    chat = project.chat()
    chat.start()
    first, second = [line for line in chat.prompt(question).split("\n") if line.startswith("- ")]
    assert "eight" in first and time.strftime("chat %Y-%m-%d") in first
    assert "three" in second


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
