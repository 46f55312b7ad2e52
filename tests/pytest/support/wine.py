"""A Windows Python under wine, with our wheel in an environment such as pipx makes.

What takes long to fetch is kept in `.tools/wine`, or in the folder that MB_TEST_WINE_DIR names.
Each run has a drive C: and a wine server of its own.
"""

import json
import os
import shutil
import subprocess
import sys
import tomllib
import zlib
from contextlib import contextmanager
from pathlib import Path

REPO = Path(__file__).resolve().parents[3]
KEPT = Path(os.environ.get("MB_TEST_WINE_DIR") or REPO / ".tools" / "wine").resolve()
USER = "Zoë Smith"
_UV = [sys.executable, "-m", "uv", "--quiet"]
_FETCHING = dict(os.environ)  # before a test replaces HOME, in which package managers have their settings
# pydantic-core wants one function of a library that wine 8 lacks.
_FORWARDER = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"


def missing():
    """Why the tier cannot run here, or ""."""
    for program in ("wine", "wineserver", "ld", "git"):
        if not shutil.which(program):
            return f"{program} is not installed"
    if not (KEPT / "python").is_dir() and not shutil.which("micromamba"):
        return f"there is no Python for Windows in {KEPT / 'python'}, and no micromamba to fetch it"
    return ""


def _run(*command, env=_FETCHING, **options):
    result = subprocess.run([str(word) for word in command], env=env, capture_output=True, input=b"", **options)
    assert result.returncode == 0, (result.stdout + result.stderr).decode(errors="replace")


def _environment(prefix):
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(prefix.parent),
        "LANG": "C.UTF-8",
        "USER": USER,  # wine names the home after it
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
    }


def _kept(name, make):
    """A folder that is made once, and is there only when it is complete."""
    folder = KEPT / name
    if not folder.is_dir():
        unfinished = KEPT / f"{name}.new"
        shutil.rmtree(unfinished, ignore_errors=True)
        KEPT.mkdir(parents=True, exist_ok=True)
        make(unfinished)
        unfinished.rename(folder)
    return folder


def _fetch_python(folder):
    # Python 3.12 aborts wine 8.
    _run("micromamba", "create", "-y", "-p", folder, "--platform", "win-64", "-c", "conda-forge", "python=3.11")


def _fetch_dependencies(folder):
    platform = ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", "3.11"]
    _run(*_UV, "pip", "install", *platform, "--target", folder, "-r", REPO / "pyproject.toml")


def _make_prefix(folder):
    env = _environment(folder)
    # The server and its services would hold pipes open.
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run(["wine", "winecfg", "-v", "win10"], env=env, check=True, **quiet)
    subprocess.run(["wineserver", "--wait"], env=env, check=True, **quiet)
    library = folder / "drive_c" / "windows" / "system32" / "bcryptprimitives.dll"
    if not library.exists():
        (folder / "forwarder.def").write_text(_FORWARDER)
        _run("ld", "-m", "i386pep", "--shared", "-e", "0", "-o", library, folder / "forwarder.def")


def _dependencies():
    wanted = tomllib.loads((REPO / "pyproject.toml").read_text())["project"]["dependencies"]
    return _kept(f"packages-{zlib.crc32(repr(wanted).encode()):08x}", _fetch_dependencies)


class Windows:
    """Drives C: and D:, and programs run on them."""

    def __init__(self, root):
        self.root = root
        self.prefix = root / "prefix"
        self.drives = {"C": self.prefix / "drive_c", "D": root / "d"}
        self.home = self.drives["C"] / "users" / USER
        self.venv = self.home / "pipx" / "venvs" / "memory-bank"
        self.python = self.path(self.venv / "Scripts" / "python.exe")
        self.state = self.home / "AppData" / "Local" / "memory-bank"
        self.env = _environment(self.prefix) | {"WINEPATH": r"C:\Python\Library\bin"}

    def boot(self):
        template = _kept("prefix", _make_prefix)
        shutil.copytree(template, self.prefix, symlinks=True, ignore=shutil.ignore_patterns("windows"))
        (self.drives["C"] / "windows").symlink_to(template / "drive_c" / "windows")
        (self.drives["C"] / "Python").symlink_to(_kept("python", _fetch_python))
        self.drives["D"].mkdir()
        (self.prefix / "dosdevices" / "d:").symlink_to(self.drives["D"])
        for command in (["wineserver", "--persistent=60"], ["wine", "cmd", "/c", "exit"]):
            subprocess.run(command, env=self.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)

    def shut_down(self):
        subprocess.run(["wineserver", "--kill"], env=self.env, check=False)  # the server of this prefix only

    def install_package(self):
        """Windows' own pip installs the wheel, and so makes `mb.exe`."""
        self.run(r"C:\Python\python.exe", "-m", "venv", "--without-pip", self.path(self.venv))
        shutil.copytree(_dependencies(), self.venv / "Lib" / "site-packages", dirs_exist_ok=True)
        _run(*_UV, "build", "--wheel", "--out-dir", self.drives["D"], REPO)
        (wheel,) = self.drives["D"].glob("*.whl")
        (pip,) = (self.drives["C"] / "Python" / "Lib" / "ensurepip" / "_bundled").glob("pip-*.whl")
        offline = ["--no-index", "--no-deps", "--disable-pip-version-check"]
        self.run(self.python, self.path(pip / "pip"), "install", *offline, self.path(wheel))

    def path(self, path):
        """As Windows spells it."""
        letter = next(letter for letter, folder in self.drives.items() if path.is_relative_to(folder))
        return f"{letter}:\\" + "\\".join(path.relative_to(self.drives[letter]).parts)

    def start(self, *words, cwd=None):
        """Under wine, Python's standard streams must be pipes."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(["wine", *words], cwd=cwd or self.home, env=self.env, **pipes)

    def run(self, *words, cwd=None, stdin=b"", code=0):
        process = self.start(*words, cwd=cwd)
        output, errors = process.communicate(stdin, timeout=600)
        assert code in (None, process.returncode), (output + errors).decode(errors="replace")
        return output.decode()

    def mb(self, *arguments, **options):
        return self.run(self.path(self.venv / "Scripts" / "mb.exe"), *arguments, **options)

    @contextmanager
    def holding_open(self, path):
        """As an editor or a virus scanner does."""
        script = "import sys; file = open(sys.argv[1]); print('open', flush=True); sys.stdin.read()"
        with self.start(self.python, "-I", "-S", "-c", script, self.path(path)) as holder:
            assert holder.stdout.readline().strip() == b"open"
            yield

    def hook_errors(self):
        log = self.state / "errors.jsonl"
        return [json.loads(line)[2] for line in log.read_text().split("\n") if line] if log.exists() else []
