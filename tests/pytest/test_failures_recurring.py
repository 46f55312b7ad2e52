"""The lines that evidence alone supplies, the cures, the errors in `mb learn`, and how linters name a rule."""

import random

import pytest

from memory_bank.failures import recurring

LINT = "cart.py:{0}:1: T201 `print` found\ncart.py:{0}:9: F821 Undefined name `n{0}`\nFound 2 errors."
RED = "FAILED tests/test_tax.py::test_{} - KeyError: 'vat'\n1 failed, 8 passed in 0.2s"
GREEN = "9 passed in 0.2s"
PULL = "https://git.example.com/acme/shop/pull/12"


def ran(project, *commands):
    """Play a chat. Each command is a line and its error, or a line alone if it works."""
    chat = project.chat()
    chat.prompt("Work on the cart")
    told = [chat.shell(each) if isinstance(each, str) else chat.shell(each[0], error=each[1]) for each in commands]
    chat.stop()
    return "\n".join(told)


def printed(project, command, output):
    chat = project.chat()
    chat.prompt("Work on the cart")
    chat.shell(command, output=output)
    chat.stop()


def evidence(project):
    return project.chat().start().partition("## Seen in earlier chats and in git\n")[2].partition("\n\n")[0]


def test_a_rule_is_told_once_two_chats_broke_it_with_its_message_if_that_was_the_same(project):
    ran(project, ("ruff check .", LINT.format(1)), ("ruff check .", LINT.format(1)), "ruff check .")
    assert evidence(project) == ""
    ran(project, ("ruff check .", LINT.format(2) + "\ncart.py:7:1: E711 Comparison to None"), "ruff check .")
    told = evidence(project)
    assert "`ruff check .`" in told and "T201 (`print` found)" in told and "F821" in told
    assert "Undefined" not in told and "E711" not in told


def test_a_check_that_keeps_failing_is_told_until_it_may_have_passed(project):
    ran(project, ("pytest", RED.format("a")))
    ran(project, ("pytest -q", RED.format("b")))
    assert evidence(project) == ""
    ran(project, ("pytest", RED.format("b")))
    assert "`pytest` failed the same way in the last 2 chats" in evidence(project)
    printed(project, "pytest tests/test_cart.py", GREEN)
    assert "test_b" in evidence(project)
    project.git("switch", "-qc", "other")
    assert evidence(project) == ""
    project.git("switch", "-q", "-")
    printed(project, "make test", GREEN)
    assert evidence(project) == ""


def test_a_pull_request_is_told_on_the_branch_where_it_was_opened(project):
    project.git("switch", "-qc", "paging")
    chat = project.chat()
    chat.prompt("Open it")
    chat.shell("git push && gh pr create --fill", output=f"Creating a pull request\n\n{PULL}\n")
    project.git("switch", "-qc", "other")
    chat.prompt("Now the totals")
    chat.stop()
    assert evidence(project) == ""
    project.git("switch", "-q", "paging")
    assert f"This branch's pull request: {PULL}" in evidence(project)
    project.mb("forget", chat.id)
    assert evidence(project) == ""


@pytest.mark.parametrize(
    ("command", "output", "is_told"),
    [
        ("gh pr view --json url", f'{{"url":"{PULL}"}}', True),
        ("glab mr create --fill", "https://git.example.com/acme/shop/-/merge_requests/12", True),
        ("gh pr view 12", f"url:\t{PULL}", False),
        ("gh pr create --head other", PULL, False),
        ("gh pr view --json body", f"This follows {PULL}", False),
        ("cd ../kit && gh pr create", PULL, False),
        ("cat 'a pr b'", f"Pull request of paging: {PULL}", False),
    ],
)
def test_only_this_branchs_pull_request_counts(project, command, output, is_told):
    project.git("switch", "-qc", "paging")
    printed(project, command, output)
    assert ("/12" in evidence(project)) == is_told


def test_origin_is_named_without_its_credentials(project):
    for url, name in [
        ("git@git.example.com:acme/shop.git", "acme/shop"),
        ("https://me:hunter/2@git.example.com/acme/web/shop/?key=hunter", "acme/web/shop"),
        ("ssh://git@git.example.com:2222/acme/shop", "acme/shop"),
        ("/srv/git/shop.git", ""),
        ("file:///srv/git/shop.git", ""),
        ("C:/git/shop.git", ""),
    ]:
        project.git("config", "remote.origin.url", url)
        assert evidence(project).partition("\n")[0] == (name and f"- `origin` is {name}.")


@pytest.mark.parametrize(
    ("failing", "error", "worked", "again"),
    [
        (
            "shop get orders/7/items/31",
            "Error: not found",
            "shop get items/31 --in orders/7",
            "shop get orders/8/items/5",
        ),
        ("perl -e 'print 1!'", "syntax error at -e line 1", "perl try.pl", "perl -e 'print 2!'"),
    ],
)
def test_the_same_request_in_another_form_is_a_cure(project, failing, error, worked, again):
    ran(project, (failing, error), "ls", "cat a", "cat b", worked)
    assert f"`{worked}` instead" in ran(project, (again, error))


@pytest.mark.parametrize("worked", ["shop get orders/7/notes", "shop get orders/7/items/32", "shop get --help"])
def test_asking_for_something_else_is_no_cure(project, worked):
    failure = ("shop get orders/7/items/31", "Error: not found")
    ran(project, failure, worked)
    assert "instead" not in ran(project, failure)


def test_a_flag_that_lets_a_check_start_is_a_cure_though_the_check_then_fails(project):
    failure = ("go test ./db", "package shop/db: build constraints exclude all Go files\nFAIL\tshop/db [setup failed]")
    ran(project, failure, ("go test -tags slow ./db", "--- FAIL: TestPool (0.00s)\nFAIL\nFAIL\tshop/db\t0.1s"))
    assert "`go test -tags slow ./db` instead" in ran(project, failure)


def test_a_rejected_push_is_the_same_error_on_another_branch(project):
    rejected = " ! [rejected]  {0} -> {0} (fetch first)"
    ran(project, ("git push", rejected.format("paging")), "git pull --rebase", "git push")
    assert "`git pull --rebase`" in ran(project, ("git push", rejected.format("totals")))


def test_panics_that_share_only_their_stack_are_different_errors(project):
    panic = "panic: {}\n\npanic({{0x10, 0x14}})\n\t/go/src/runtime/panic.go:783 +0x120"
    ran(project, ("shop serve", panic.format("no config")))
    assert ran(project, ("shop serve", panic.format("nil map"))) == ""
    assert INVITED in ran(project, ("shop serve", panic.format("no config")))


def test_mb_learn_prints_the_errors_that_came_back_with_their_cures(project):
    refused = ("make db", "error: connection refused, password=hunter2hunter2")
    ran(project, refused, "docker compose up -d", "make db", ("make docs", "error: no theme"))
    assert project.json("learn")["errors"] == []
    ran(project, refused)
    (row,) = project.json("learn")["errors"]
    assert (row["command"], row["chats"]) == ("make db", 2) and "`docker compose up -d`" in row["cure"]
    shown = project.mb("learn").stdout
    assert "- 2 chats: `make db` failed (error: connection refused" in shown and "hunter2" not in shown


INVITED = "this error has come up before"
NO_DATABASE = ("make db", "error: connection refused")


def keep_fact(project, fact):
    chat = project.chat()
    chat.prompt("Look into it")
    chat.answer(f"Done.\n\nFor later chats: {fact}")


def test_an_error_that_came_back_invites_a_fact_once_until_one_covers_it(project):
    no_theme = ("make docs", "error: no theme")
    assert INVITED not in ran(project, NO_DATABASE, NO_DATABASE, no_theme)
    assert INVITED not in ran(project, ("make db", "error: disk full"))
    assert ran(project, NO_DATABASE, no_theme).count(INVITED) == 1
    keep_fact(project, "`make db` needs Docker to be running.")
    assert INVITED not in ran(project, NO_DATABASE)
    assert INVITED in ran(project, no_theme)


def test_no_fact_is_invited_of_a_subagent_or_with_facts_off(project):
    ran(project, NO_DATABASE)
    assert INVITED not in project.chat(parent_agent_id="parent").shell(NO_DATABASE[0], error=NO_DATABASE[1])
    project.mb("config", "facts", "off")
    assert INVITED not in ran(project, NO_DATABASE)


def test_mb_learn_lists_facts_with_the_marked_ones_first(project):
    path = project.write("db/pool.py", "size = 1\n")
    keep_fact(project, "The pool's size is set in `db/pool.py`.")
    keep_fact(project, "Prices are whole cents.")
    path.unlink()
    found = project.json("learn")
    assert [row["missing_paths"] for row in found["facts"]] == [["db/pool.py"], []] and found["instructions"] == []
    assert "[may be stale: db/pool.py is gone]: The pool's" in project.mb("learn").stdout


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_facts_fill_what_the_sentences_leave_of_mb_learn(project, flags):
    ran(project)
    facts = [f"- Shelf {number} holds {'jam ' * 20}\n  - Kind: fact\n" for number in range(400)]
    (project.private / "instructions.md").write_text("".join(facts))
    shown = project.mb("learn", *flags).stdout
    assert 22_000 < len(shown.encode()) <= 24_000 and "Work on the cart" in shown


@pytest.mark.parametrize(
    ("line", "rule", "message"),
    [
        ("F401 [*] `os` imported but unused\n --> a.py:1:8", "F401", "`os` imported but unused"),
        ("a.py:3:80: E501 line too long (90 > 79 characters)", "E501", "line too long (90 > 79 characters)"),
        ("a.py:1:0: W0611: Unused import os (unused-import)", "unused-import", "W0611: Unused import os"),
        ("a.py:3: error: Missing return statement  [return]", "return", "Missing return statement"),
        ('  /p/a.py:3:1 - error: "x" is unbound (reportUnboundVariable)', "reportUnboundVariable", '"x" is unbound'),
        ("src/a.ts(4,7): error TS7006: Implicit any.", "TS7006", "Implicit any."),
        ("src/a.ts:4:7 - error TS7006: Implicit any.", "TS7006", "Implicit any."),
        (
            "  4:7  error  Unexpected any  @typescript-eslint/no-explicit-any",
            "@typescript-eslint/no-explicit-any",
            "Unexpected any",
        ),
        ("src/a.ts:4:7 lint/style/useConst  FIXABLE  ━━━━━━", "lint/style/useConst", ""),
        ("  × eslint(no-debugger): Remove the statement", "no-debugger", "Remove the statement"),
        ("   = help: to override `-D warnings` add `#[allow(clippy::ptr_arg)]`", "clippy::ptr_arg", ""),
        ("[go] cart.go:9:2: Magic number: 5 (mnd)", "mnd", "Magic number: 5"),
        ("1 issues:\n* mnd: 1", "mnd", ""),
        ("app/a.rb:2:3: C: [Correctable] Style/For: Prefer each.", "Style/For", "Prefer each."),
        ("     ^-- SC2086 (info): Double quote it.", "SC2086", "Double quote it."),
        ("a.sh:2:6: note: Double quote it. [SC2086]", "SC2086", "Double quote it."),
        (
            "/p/A.swift:8:5: error: Force Cast Violation: Avoid it (force_cast)",
            "force_cast",
            "Force Cast Violation: Avoid it",
        ),
    ],
)
def test_a_rule_and_its_message(line, rule, message):
    assert recurring.lint_rules_in(f"Checking\n{line}\r\nDone") == {rule: message}


@pytest.mark.parametrize(
    "line",
    [
        "    at total (src/cart.js:4:7)",
        "cart.go:9:2: undefined: total",
        "cart.go:1: : # shop/cart [shop/cart.test]",
        "Found 2 errors in 1 file (checked 9 source files)",
        "  4:7  warning  Unexpected console statement  no-console",
    ],
)
def test_other_lines_name_no_rule(line):
    assert recurring.lint_rules_in(line) == {}


def test_a_rule_is_always_a_part_of_the_output():
    chance = random.Random(7)
    pieces = ["a.py:1:2", ":", " ", "  ", "error", "E501", "(", ")", "[", "]", "x/y", "^--", "\n", "é", "* "]
    outputs = ["".join(chance.choices(pieces, k=40)) for _ in range(1500)]
    found = [(rule, output) for output in outputs for rule in recurring.lint_rules_in(output)]
    assert found and all(rule and " " not in rule and rule in output for rule, output in found)
