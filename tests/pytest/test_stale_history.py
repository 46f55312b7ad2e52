"""`mb why` on folders and on ranges of lines."""

import difflib
import random

import pytest

from memory_bank.bank import resolver
from memory_bank.errors import MemoryBankError
from memory_bank.ops import why
from memory_bank.stale import history


def titles(project, target):
    return {reason.title for reason in why.why(resolver.resolve(str(project.path)), target).reasons}


def test_a_range_has_the_commits_of_its_lines_wherever_they_stand_now(project):
    lines = [f"v{number} = 0\n" for number in range(1, 21)]
    project.write("src/a.py", "".join(lines))
    project.commit("First")
    for number in (3, 10, 18):
        lines[number - 1] = f"v{number} = 1\n"
        project.write("src/a.py", "".join(lines))
        project.commit(f"Line {number}")
    assert titles(project, "src/a.py:2-10") == titles(project, "src/a.py#L2-L10") == {"First", "Line 3", "Line 10"}
    assert titles(project, "src/a.py:11-999") == {"First", "Line 18"}

    project.git("mv", "src/a.py", "src/b.py")
    project.write("src/b.py", "".join(["# new\n"] * 5 + lines))
    assert titles(project, "src/b.py:14-16") == {"First", "Line 10"}
    assert titles(project, "src/b.py:15") == {"First", "Line 10"}
    assert titles(project, "src/b.py:1-5") == titles(project, "src/b.py:2") == set()
    assert project.json("why", "b.py:14-99", cwd=project.path / "src")["target"] == "src/b.py:14-25"
    for target, message in (("src/b.py:9-2", "backwards"), ("src/b.py:0-2", "no line 0"), ("src:1-2", "a folder")):
        with pytest.raises(MemoryBankError, match=message):
            titles(project, target)


def test_a_folder_has_all_that_happened_under_its_name(project):
    project.chat().work("Add the refunds", "billing/deep/refund.py")
    project.commit("Refunds")
    project.write("payroll/wage.py", "wage = 1\n")
    project.commit("Wages")
    project.git("mv", "billing", "pay")
    project.commit("Rename")
    project.mb("note", "Refunds use cents", "--body", "Never floats.", "--file", "pay/deep/refund.py")
    project.mb("note", "Wages are monthly", "--body", "By contract.", "--file", "payroll/wage.py")

    since = {"Rename", "Refunds use cents"}
    before = {"Add the refunds", "Refunds", "Rename"}
    assert titles(project, "pay") == titles(project, "./pay/") == titles(project, "pay/deep") == since
    assert titles(project, "billing") == before
    assert titles(project, "pay/deep/refund.py") == before | since
    assert titles(project, ".") >= before | since | {"Wages", "Wages are monthly"}
    assert project.json("why", "pay")["names"] == ["pay/"]
    with pytest.raises(MemoryBankError, match="no record"):
        titles(project, "nowhere/")


def test_a_range_keeps_exactly_its_unchanged_lines():
    chance = random.Random(1)
    old = [f"old {number}" for number in range(30)]
    for _ in range(300):
        new = [line for line in old if chance.random() > 0.15]
        for number in range(chance.randrange(6)):
            new.insert(chance.randrange(len(new) + 1), f"new {number}")
        start, stop = sorted(chance.sample(range(1, len(new) + 2), 2))
        found = history.committed_lines(range(start, stop), "\n".join(difflib.unified_diff(old, new, n=0, lineterm="")))
        now = new[start - 1 : stop - 1]
        assert [old[line - 1] for line in found.lines if old[line - 1] in new] == [each for each in now if each in old]
        assert found.has_changes or set(now) <= set(old)
