"""Starting a bundle's `mb` by a path that works whatever PATH holds."""

import os
import shlex
from pathlib import Path

from memory_bank import places
from memory_bank.text import host_formats

_MARK = "/skills/memory-bank/scripts/mb"
_PYTHON_FLAGS = ["-I", "-S"]
_SCRIPT = """import os
import sys

sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))

import memory_bank.__main__
"""


def script(agent: str) -> str:
    """Return the path of a bundle's `mb`, which works whatever PATH holds."""
    return os.path.join(places.bundle_dir(agent), "scripts", "mb.cmd" if os.name == "nt" else "mb")


def as_typed(agent: str) -> str:
    """Return how the agent types `mb` in its shell. On Windows that is for both PowerShell and Git Bash."""
    if os.name != "nt":
        return shlex.quote(script(agent))
    for_bash = shlex.quote(Path(script(agent)).with_suffix("").as_posix())
    return f"{host_formats.powershell_call([script(agent)])} (in Git Bash, {for_bash})"


def without_shell(agent: str, python: str) -> list[str]:
    """Return the words that start `mb` without a shell. Not every host can start a `.cmd` file."""
    if os.name != "nt":
        return [script(agent)]
    return [python, *_PYTHON_FLAGS, os.path.join(places.bundle_dir(agent), "scripts", "mb.py")]


def arguments(words: list[object]) -> list[object] | None:
    """Return the arguments that a command line passes to a bundle's `mb`, or None if it starts something else."""
    start = 1 + len(_PYTHON_FLAGS) if words[1:3] == _PYTHON_FLAGS else 0
    if start < len(words) and _MARK in str(words[start]).replace("\\", "/"):
        return words[start + 1 :]
    return None


def write_for_windows(scripts: Path, python: str) -> None:
    flags = " ".join(_PYTHON_FLAGS)
    (scripts / "mb.py").write_bytes(_SCRIPT.encode())
    (scripts / "mb.cmd").write_bytes(batch_file(python, os.environ.get("USERPROFILE", "")))
    for_bash = shlex.quote(Path(python).as_posix())
    (scripts / "mb").write_bytes(f'#!/bin/sh\nexec {for_bash} {flags} "$(dirname "$0")/mb.py" "$@"\n'.encode())


def batch_file(python: str, home: str) -> bytes:
    """Return the content of `mb.cmd`. cmd reads it in a code page that may lack the letters of the user's name."""
    spelt = python.replace("%", "%%")
    if home and python.lower().startswith(f"{home.lower()}\\"):
        spelt = "%USERPROFILE%" + python[len(home) :].replace("%", "%%")
    line = f'@"{spelt}" {" ".join(_PYTHON_FLAGS)} "%~dp0mb.py" %*\r\n'
    if not line.isascii():
        line = f"@chcp 65001 >nul\r\n{line}"
    return line.encode()
