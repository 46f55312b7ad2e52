"""The copies that most tests start from are what the real commands make."""

import shutil

import pytest

from support.machine import Machine, snapshot
from support.systems import IS_WINDOWS, STATE

pytestmark = pytest.mark.skipif(IS_WINDOWS, reason="no copies are made on Windows")


def test_a_copied_installation_equals_a_real_one(tmp_path, templates):
    machine = Machine(tmp_path, templates=templates)
    machine.install()
    assert not (machine.bundle / "memory_bank").is_symlink()
    copied = snapshot(machine.home)
    shutil.rmtree(machine.home)

    Machine(tmp_path).install()

    real = snapshot(machine.home)
    assert copied.keys() == real.keys()
    assert [name for name in real if copied[name] != real[name] and not name.endswith(".pyc")] == []


@pytest.mark.parametrize("git", [True, False])
def test_a_copied_project_equals_a_real_one(tmp_path, templates, git):
    dated = (".git/objects", ".git/refs", ".git/logs")
    copied = Machine(tmp_path, "first", templates=templates).project("copied", git=git)
    real = Machine(tmp_path, "second").project("real", git=git)
    assert snapshot(copied.path, without=dated) == snapshot(real.path, without=dated)
    # A copy joins the list of the user's banks at its first turn.
    assert snapshot(real.machine.home, without=[f"{STATE}/banks"]) == {}
