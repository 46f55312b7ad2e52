"""Rules of style that ruff has no check for."""

import ast

import pytest

from support.machine import REPO

FOLDERS = ("memory_bank", "hooks", "benchmarks", "scripts", "tests")


def nested_conditional_lines(source):
    lines = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.IfExp) and holds_another_conditional(node):
            lines.append(node.lineno)
    return lines


def holds_another_conditional(outer):
    return any(isinstance(node, ast.IfExp) and node is not outer for node in ast.walk(outer))


@pytest.mark.parametrize(
    ("source", "lines"),
    [
        ("a if b else c if d else e", [1]),
        ("f(a if b else c) if d else e", [1]),
        ("a if (b if c else d) else e", [1]),
        ("f(a if b else c, d if e else g)", []),
    ],
)
def test_nesting_is_recognised(source, lines):
    assert nested_conditional_lines(source) == lines


def test_no_conditional_expression_is_nested():
    found = []
    for folder in FOLDERS:
        for path in sorted((REPO / folder).rglob("*.py")):
            found += [f"{path.relative_to(REPO)}:{line}" for line in nested_conditional_lines(path.read_bytes())]
    assert not found, "use plain `if` statements at:\n" + "\n".join(found)
