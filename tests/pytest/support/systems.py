"""How Linux, macOS and Windows differ for the tests."""

import os
import re
import shutil
import sys

import pytest

IS_WINDOWS = sys.platform == "win32"

# Relative to the home.
if IS_WINDOWS:
    CONFIG = STATE = "AppData/Local/memory-bank"
elif sys.platform == "darwin":
    CONFIG = STATE = "Library/Application Support/memory-bank"
else:
    CONFIG, STATE = ".config/memory-bank", ".local/state/memory-bank"

_POWERSHELL_WORD = r"'(?:[^']|'')*'|-\w"


def posix_only(needs):
    return pytest.mark.skipif(IS_WINDOWS, reason=f"needs {needs}, which Windows lacks")


def skip_on_windows(needs):
    """For a fixture or a helper."""
    if IS_WINDOWS:
        pytest.skip(f"needs {needs}, which Windows lacks")


def home_variables(home):
    if not IS_WINDOWS:
        return {"HOME": str(home)}
    # platformdirs asks Windows for this folder, whatever the home and LOCALAPPDATA are.
    local = dict.fromkeys(("LOCALAPPDATA", "WIN_PD_OVERRIDE_LOCAL_APPDATA"), str(home / "AppData" / "Local"))
    return {"HOME": str(home), "USERPROFILE": str(home), "APPDATA": str(home / "AppData" / "Roaming"), **local}


def use_home(monkeypatch, home):
    """For code that runs in the test's own process."""
    for name, value in home_variables(home).items():
        monkeypatch.setenv(name, value)


def system_variables(temporary):
    """The least that programs need to start. The PATH has git, and none of the user's own programs."""
    if not IS_WINDOWS:
        return {"PATH": "/usr/local/bin:/usr/bin:/bin", "TMPDIR": str(temporary)}
    folders = [os.path.dirname(shutil.which("git") or ""), os.path.join(os.environ["SYSTEMROOT"], "System32")]
    kept = {name: os.environ[name] for name in ("SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "PATHEXT")}
    return kept | {"PATH": os.pathsep.join(filter(None, folders)), "TEMP": str(temporary), "TMP": str(temporary)}


def powershell_words(line):
    """Only for the call operator followed by flags and quoted words."""
    assert re.fullmatch(f"&(?: (?:{_POWERSHELL_WORD}))+", line), line
    words = re.findall(_POWERSHELL_WORD, line)
    return [word.removeprefix("'").removesuffix("'").replace("''", "'") for word in words]


def hook_words(command):
    """What starts a hook's command. Starting PowerShell for each would take far longer than the hooks do."""
    return powershell_words(command) if IS_WINDOWS else ["/bin/sh", "-c", command]
