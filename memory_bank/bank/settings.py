"""Settings come from the environment, else the user's config. A bank's `.mb-config` can only tighten them."""

import os

from memory_bank import files, places
from memory_bank.errors import MemoryBankError

BANK_FILE = ".mb-config"
FORMAT = 1
FOLDER_KEY = "folder"  # where the bank is in its project, if that is deeper than the top

# From loosest to tightest; the first is the default.
CHOICES = {
    "auto_capture": ("auto", "strict", "off"),
    "session_capture": ("auto", "off"),
    "autoload_context": ("on", "off"),
    "facts": ("auto", "off"),
}
# Free text, and the user's alone: a bank cannot set these.
USER_KEYS = ("run_model",)
_OFF = ("off", "false", "no", "0")
_ON = ("on", "auto", "true", "yes", "1")


def user_file() -> str:
    """Return the path of the user's config file."""
    return os.path.join(places.config_dir(), "config")


def parse(text: str) -> dict[str, str]:
    """Return the settings in `key=value` lines. The last line for a key wins."""
    values = {}
    for line in text.splitlines():
        key, value = _pair(line)
        if key:
            values[key] = value
    return values


def choice(key: str, value: str, source: str) -> str:
    """Return the one of `CHOICES[key]` that a value stands for, such as "off" for "no". Raise if there is none."""
    value = value.strip().lower()
    if value in _OFF:
        value = "off"
    elif value in _ON:
        value = CHOICES[key][0]
    if value not in CHOICES[key]:
        raise MemoryBankError(f"{source} sets {key} to {value[:40]!r}; use one of {', '.join(CHOICES[key])}")
    return value


def effective(key: str, bank_config: dict[str, str]) -> tuple[str, str]:
    """Return a setting's value, and where it comes from."""
    value, source = _from_user(key)
    if key not in CHOICES:
        return value, source
    value = choice(key, value, source)
    from_bank = choice(key, bank_config.get(key) or value, BANK_FILE)
    if CHOICES[key].index(from_bank) > CHOICES[key].index(value):
        return from_bank, BANK_FILE
    return value, source


def store(path: str, key: str, value: str) -> None:
    """Set one key and keep every other byte. The caller holds the lock."""
    text = files.read_exact(path)
    newline = files.newline_of(text)
    lines = text.splitlines(keepends=True)
    setting = f"{key}={value}{newline}"
    matches = [number for number, line in enumerate(lines) if _pair(line)[0] == key]
    if matches:
        lines[matches[-1]] = setting
    elif text and not text.endswith(newline):
        lines.append(newline + setting)
    else:
        lines.append(setting)
    files.write_atomic(path, "".join(lines))


def _pair(line: str) -> tuple[str, str]:
    """Return the key and value of `key=value`, `export MB_KEY="value"` or `- key: value`, or two empty strings."""
    line = line.strip().lstrip("\ufeff-*• \t").removeprefix("export ")
    key, separator, value = line.partition("=")
    if not separator:
        key, separator, value = line.partition(":")
    if not separator or key.startswith("#"):
        return "", ""
    key = key.strip().lower().replace("-", "_").removeprefix("mb_")
    value = value.partition(" #")[0].strip().strip("\"'")
    return key, value


def _from_user(key: str) -> tuple[str, str]:
    """Return a setting's value and source from the environment, the user's config or the default."""
    variable = f"MB_{key.upper()}"
    if os.environ.get(variable):
        return os.environ[variable], variable
    path = user_file()
    configured = parse(files.read_text(path)).get(key)
    if configured:
        return configured, path
    if key in CHOICES:
        return CHOICES[key][0], "default"
    return "", "default"
