"""The lines of PowerShell that start our hooks on Windows."""

import json
import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_bank.install import installer
from memory_bank.text import host_formats
from support.machine import write


@pytest.mark.parametrize(
    ("words", "line"),
    [
        ([r"C:\Zoë Smith\python.exe", "-I"], r"& 'C:\Zoë Smith\python.exe' -I"),
        ([r"C:\O'Neil\$a`b;c"], r"& 'C:\O''Neil\$a`b;c'"),
        ([r"C:\O’Neil"], r"& 'C:\O’’Neil'"),
    ],
)
def test_a_path_stays_text(words, line):
    assert host_formats.powershell_call(words) == line


@given(st.lists(st.text("a-I '’$`&;\\ë\n", min_size=1), min_size=1))
def test_a_call_reads_back(words):
    assert host_formats.powershell_words(host_formats.powershell_call(words)) == words


@pytest.mark.parametrize("line", ["'python.exe' -I", "& 'python.exe'; exit 1", "& python.exe", ""])
def test_another_line_has_no_words(line):
    assert host_formats.powershell_words(line) == []


@pytest.mark.skipif(not shutil.which("pwsh"), reason="PowerShell 7 is not installed")
@pytest.mark.parametrize(
    ("agent", "key"),
    [("cursor", "command"), ("codex", "commandWindows"), ("gemini", "command"), ("copilot", "powershell")],
)
def test_powershell_itself_runs_a_hosts_line(bare_machine, agent, key):
    """On any system that has it. The script stands for an entrypoint, and answers with what it was given."""
    source = "import json, sys; print(json.dumps([__file__, sys.argv[1:], sys.stdin.buffer.read().decode()]))"
    script = write(bare_machine.home / "Zoë O'Neil’s $HOME `a; (b) & [c]" / "stop.py", source)
    line = installer.windows_hook_entry(agent, sys.executable, str(script))[key]
    bare_machine.env |= {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}

    def answer():
        return json.loads(bare_machine.run(shutil.which("pwsh"), "-NoProfile", "-Command", line, stdin="Да ✓").stdout)

    assert answer() == [str(script), [agent], "Да ✓"]
    script.unlink()
    assert answer() == {}
