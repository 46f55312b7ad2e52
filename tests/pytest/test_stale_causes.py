"""The commit behind a finding, `mb check --since`, and confirming several ids."""

import pytest

PAY = "def total():\n    return {}\n\n\ndef tax():\n    return {}\n"


@pytest.fixture
def shop(project):
    project.write("pay.py", PAY.format(1, 1))
    project.write("lib/a.py", "a = 1\n")
    project.write("b.py", "b = 2\n")
    project.write(".memory-bank/design.md", "See lib/a.py.\nAnd b.py.\nAll in lib/.\n")
    project.commit()
    return project


def note(project, target):
    return project.json("note", f"About {target}", "--body", "It holds.", "--file", target)["id"]


def causes(project, *flags):
    findings = project.json("check", *flags, code=None)["findings"]
    return {each["symbol"] or each["target"]: each["commit_subject"] or each["commit"] for each in findings}


def test_each_finding_names_its_commit(shop):
    note(shop, "pay.py::total")
    note(shop, "pay.py::tax")
    shop.git("mv", "lib", "core")
    shop.commit("Rename lib")
    shop.write("pay.py", PAY.format(2, 1))
    shop.commit("Change total")
    shop.write("pay.py", "# Money\n" + PAY.format(3, 1))
    shop.commit("Change it again")
    shop.write("pay.py", PAY.format(3, 2))
    (shop.path / "b.py").unlink()
    expected = {"lib/a.py": "Rename lib", "lib": "Rename lib", "total": "Change total"}
    assert causes(shop) == expected | {"tax": "uncommitted", "b.py": "uncommitted"}
    assert "b.py is gone\n  caused by an uncommitted change" in shop.mb("check", code=1).stdout
    shop.write("pay.py", "def tax():\n    return 1\n")
    shop.commit("Drop total")
    assert causes(shop)["total"] == "Drop total"


def test_since_reports_only_what_the_branch_broke(shop):
    note(shop, "pay.py::total")
    note(shop, "pay.py::tax")
    shop.git("rm", "--quiet", "b.py")
    shop.write("pay.py", PAY.format(2, 1))
    shop.commit("Old damage")
    shop.git("checkout", "--quiet", "-b", "work")
    shop.git("checkout", "--quiet", "main")
    shop.git("rm", "--quiet", "lib/a.py")
    shop.commit("Main moves on")
    shop.git("checkout", "--quiet", "work")
    shop.write("pay.py", PAY.format(3, 1))
    shop.git("mv", ".memory-bank/design.md", ".memory-bank/layout.md")
    shop.commit("Touch what was stale already")
    assert "2 left out" in shop.mb("check", "--since", "main", "--strict").stdout

    shop.write("pay.py", PAY.format(3, 2))
    shop.write(".memory-bank/new.md", "Start at b.py.\n")
    shop.commit("Change tax")
    assert causes(shop, "--since", "main") == {"tax": "Change tax", "b.py": "Old damage"}
    shop.mb("check", "--since", "main", code=1)


@pytest.mark.parametrize("ref", ["nowhere", "", "--all", "main..main", "HEAD:pay.py", "^main"])
def test_since_refuses_what_is_no_commit(shop, ref):
    assert "knows no commit" in shop.mb("check", f"--since={ref}", code=1).stderr


def test_since_says_when_the_clone_is_too_shallow(shop):
    shop.git("branch", "base")
    shop.write("b.py", "b = 3\n")
    shop.commit()
    shop.write(".git/shallow", shop.git("rev-parse", "HEAD").strip() + "\n")
    assert "fetch --unshallow" in shop.mb("check", "--since", "base", code=1).stderr


def test_confirm_takes_several_ids_or_changes_nothing(shop):
    ids = [note(shop, "pay.py::total"), note(shop, "pay.py::tax")]
    shop.write("pay.py", PAY.format(2, 2))
    assert "nothing-such" in shop.mb("confirm", *ids, "nothing-such", code=1).stderr
    assert len(causes(shop)) == 2
    assert [each["id"] for each in shop.json("confirm", *ids, ids[0])] == ids
    assert causes(shop) == {}
    assert shop.json("confirm", ids[0]) == {"id": ids[0], "anchors": ["pay.py::total"], "known_gone": []}
