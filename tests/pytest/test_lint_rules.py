"""How linters and type checkers name a rule."""

import random

import pytest

from memory_bank.failures import recurring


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
