"""Every way to install, outside the checkout, and the README's own commands."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.cursor import discovered_skills
from support.machine import REPO, Machine, snapshot, write

pytestmark = pytest.mark.network
UV = Path(sys.executable).with_name("uv")
VERSION = (REPO / "VERSION").read_text().strip()
REAL_HOME = Path.home()


def find_python(version):
    candidates = [
        shutil.which(f"python{version}"),
        *REAL_HOME.glob(f".pyenv/versions/{version}.*/bin/python"),
        REPO / f".tools/python{version}/bin/python",
    ]
    for candidate in filter(None, candidates):
        if os.path.exists(candidate):
            result = subprocess.run(
                [candidate, "-c", "import sys; print(sys.executable)"], capture_output=True, text=True
            )
            if result.returncode == 0:
                return result.stdout.strip()
    pytest.skip(f"Python {version} is not on this machine")


def online(machine):
    """What reaching the package index takes, and no path to the checkout."""
    del machine.env["PYTHONPATH"]
    machine.env |= {
        name: value
        for name, value in os.environ.items()
        if re.match("PIP_|UV_|SSL_|.*_(CA_BUNDLE|PROXY)$", name.upper())
    }
    machine.env |= {"PIP_CACHE_DIR": str(REPO / ".tools/pip-cache"), "UV_CACHE_DIR": str(REPO / ".tools/uv-cache")}
    return machine


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The working tree as a repository of its own."""
    machine = Machine(tmp_path_factory.mktemp("source"))
    listed = subprocess.run(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"],
        cwd=REPO,
        capture_output=True,
        text=True,
        check=True,
    )
    project = machine.project("memory-bank", storage=None)
    for name in filter(lambda name: (REPO / name).is_file(), listed.stdout.split("\0")):
        (project.path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPO / name, project.path / name)
    project.commit()
    return project.path


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    machine = online(Machine(tmp_path_factory.mktemp("build")))
    machine.run(UV, "build", "--python", sys.executable, "--out-dir", machine.root / "dist", clone)
    return next((machine.root / "dist").glob("*.whl"))


@pytest.mark.parametrize("version", ["3.11", "3.13"])
@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("tool", ["pip", "uv"])
def test_install_route(bare_machine, clone, wheel, tool, source, version):
    machine, python = online(bare_machine), find_python(version)
    requirement = wheel if source == "wheel" else f"git+{clone.as_uri()}"
    if tool == "pip":
        machine.run(python, "-m", "venv", machine.root / "venv")
        machine.run(machine.root / "venv/bin/pip", "install", "--quiet", "--no-compile", requirement)
        mb = machine.root / "venv/bin/mb"
    else:
        machine.run(UV, "tool", "install", "--python", python, requirement)
        mb = machine.home / ".local/bin/mb"
    assert machine.run(mb, "--version").stdout == f"mb {VERSION}\n" and VERSION in wheel.name
    machine.run(mb, "install")
    assert "Goal: Invoice totals" in machine.run(mb, "demo").stdout
    assert discovered_skills(machine.home) == ["mb", "memory-bank"]


def readme_commands():
    blocks = re.findall(r"```sh\n(.*?)```", (REPO / "README.md").read_text(), re.DOTALL)
    return [line for block in blocks for line in block.splitlines() if line.startswith(("./install.sh", "mb "))]


def test_the_readme_from_a_clone_that_is_then_upgraded_and_deleted(tmp_path, clone):
    machine = online(Machine(tmp_path, "Zoë K"))
    machine.env["MB_PYTHON"] = find_python("3.11")
    copy = shutil.copytree(clone, machine.root / "clone")
    install, *others = readme_commands()
    said = machine.run("sh", "-c", install, cwd=copy).stdout
    assert install.startswith("./install.sh --demo") and "not on your PATH" in said and "Still failing" in said

    hooks = machine.hooks_file.read_bytes()
    write(copy / "VERSION", "99.0.0\n")
    machine.run("./install.sh", cwd=copy)
    shutil.rmtree(copy)
    assert machine.hooks_file.read_bytes() == hooks and (machine.bundle / "VERSION").read_text() == "99.0.0\n"

    machine.env["PATH"] += f":{machine.home}/.local/bin"
    project = machine.project(storage=None)
    assert len(others) >= 3
    for command in others:
        machine.run("sh", "-c", command, cwd=project.path, env={"BROWSER": "true"})
    assert (project.bank / "progress.md").exists()


def test_install_script_dry_run_and_a_strangers_mb(bare_machine, clone):
    machine = online(bare_machine)
    machine.env["MB_PYTHON"] = sys.executable
    stranger = write(machine.home / ".local/bin/mb", "another program")
    before = snapshot(machine.home)
    assert "hooks.json" in machine.run(clone / "install.sh", "--dry-run").stdout
    assert snapshot(machine.home) == before
    assert "left alone" in machine.run(clone / "install.sh").stdout
    assert stranger.read_text() == "another program" and machine.hooks_file.exists()
