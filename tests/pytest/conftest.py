import compileall
import gc
import itertools
import os
import sys
import tempfile
from pathlib import Path

import platformdirs
import pytest
from hypothesis import settings

from support.forks import Forks
from support.machine import REPO, Machine
from support.systems import IS_WINDOWS, use_home
from support.templates import Templates

SECOND_TIER = ("clients", "network", "wine")
SECOND_TIER_TIMEOUT = 1200  # seconds; the first tier's is in pyproject.toml
_test_numbers = itertools.count()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.register_profile("fuzz", settings.get_profile("seeded"), max_examples=5000)
settings.load_profile("seeded")


def pytest_configure():
    if IS_WINDOWS and not sys.flags.utf8_mode:  # the programs under test still run without it
        raise pytest.UsageError("the tests read files as UTF-8; set PYTHONUTF8=1")


def pytest_make_parametrize_id(val, argname):
    """pytest puts a test's name in the environment, where Windows allows 32,767 characters."""
    if isinstance(val, str | bytes) and len(val) > 500:
        return f"long-{argname}"
    return None


def pytest_sessionstart():
    # Spares every command and every installed bundle the compiling.
    compileall.compile_dir(REPO / "memory_bank", quiet=2)
    sys.dont_write_bytecode = False  # pytest would otherwise rewrite every test file in every run
    gc.set_threshold(50_000)
    os.fsync = lambda _: None  # no test cuts the power


def pytest_collection_finish():
    gc.freeze()  # no later collection of garbage need walk through the tests and their libraries


def pytest_collection_modifyitems(items):
    for item in items:
        if any(map(item.get_closest_marker, SECOND_TIER)):
            item.add_marker(pytest.mark.timeout(SECOND_TIER_TIMEOUT))


@pytest.fixture
def tmp_path(tmp_path):
    """A path that no earlier test had. pytest reuses the names that it has deleted, and the package caches by path."""
    path = tmp_path / f"test{next(_test_numbers)}"
    path.mkdir(mode=0o700)
    return path


@pytest.fixture(scope="session")
def _unused_homes(tmp_path_factory):
    """One folder holds them all, since pytest lists its temporary folders whenever it makes another."""
    return tmp_path_factory.mktemp("unused-homes")


@pytest.fixture(autouse=True)
def _no_real_home(_unused_homes, monkeypatch):
    home = Path(tempfile.mkdtemp(dir=_unused_homes))
    use_home(monkeypatch, home)
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "MB_PATH", "MB_AGENT", "MB_CONFIG_DIR", "MB_STATE_DIR"):
        monkeypatch.delenv(name, raising=False)
    assert platformdirs.user_state_path().is_relative_to(home), "this would use the real home; upgrade platformdirs"


@pytest.fixture(scope="session")
def templates(tmp_path_factory):
    """A module that overrides this with None runs `mb install` and `mb init` afresh for each test."""
    if IS_WINDOWS:  # copying respells the home, which has several spellings in JSON there
        return None
    return Templates(tmp_path_factory)


@pytest.fixture(scope="session")
def forks(tmp_path_factory):
    """The worker's fork server, which starts when it is first needed. Windows has no fork."""
    server = Forks(tmp_path_factory.mktemp("fork-server"))
    yield None if IS_WINDOWS else server
    server.close()


def _forks_for(request):
    if any(map(request.node.get_closest_marker, ("real_processes", *SECOND_TIER))):
        return None
    return request.getfixturevalue("forks")


@pytest.fixture
def bare_machine(tmp_path, templates, request):
    """Nothing is installed."""
    machine = Machine(tmp_path, templates=templates, forks=_forks_for(request))
    yield machine
    machine.wait_for_refresh()


@pytest.fixture(scope="module")
def module_machine(tmp_path_factory, templates, request):
    """A bare machine for a costly scenario that several tests of one module only inspect."""
    machine = Machine(tmp_path_factory.mktemp("module"), templates=templates, forks=_forks_for(request))
    yield machine
    machine.wait_for_refresh()


@pytest.fixture
def machine(bare_machine, request):
    """Installed for Cursor. The test fails if a hook logs an error, unless it is marked `hook_errors`."""
    bare_machine.install()
    yield bare_machine
    bare_machine.wait_for_refresh()
    if not request.node.get_closest_marker("hook_errors"):
        assert bare_machine.hook_errors() == []


@pytest.fixture
def project(machine):
    """A git repository with a local bank."""
    return machine.project()
