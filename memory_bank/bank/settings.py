"""Settings come from the environment, else the user's config. A bank's `.mb-config` can only tighten them."""

import os

from memory_bank import files, places
from memory_bank.errors import MemoryBankError

BANK_FILE = ".mb-config"
FORMAT = 1

# From loosest to tightest; the first is the default.
CHOICES = {
    "auto_capture": ("auto", "strict", "off"),
    "session_capture": ("auto", "off"),
    "autoload_context": ("on", "off"),
}
# Free text, and the user's alone: a bank cannot set these.
USER_KEYS = ("run_model",)
_OFF = ("off", "false", "no", "0")
_ON = ("on", "auto", "true", "yes", "1")


def user_file() -> str:
    return os.path.join(places.config_dir(), "config")


def parse(text: str) -> dict[str, str]:
    """`key=value` lines; the last one wins."""
    pairs = (_pair(line) for line in text.splitlines())
    return {key: value for key, value in pairs if key}


def _pair(line: str) -> tuple[str, str]:
    line = line.strip().lstrip("\ufeff-*• \t").removeprefix("export ")
    key, separator, value = line.partition("=" if "=" in line else ":")
    if not separator or key.startswith("#"):
        return "", ""
    return key.strip().lower().replace("-", "_").removeprefix("mb_"), value.partition(" #")[0].strip().strip("\"'")


def choice(key: str, value: str, source: str) -> str:
    value = value.strip().lower()
    value = "off" if value in _OFF else CHOICES[key][0] if value in _ON else value
    if value not in CHOICES[key]:
        raise MemoryBankError(f"{source} sets {key} to {value[:40]!r}; use one of {', '.join(CHOICES[key])}")
    return value


def effective(key: str, bank_config: dict[str, str]) -> tuple[str, str]:
    """A setting's value, and where it comes from."""
    variable = f"MB_{key.upper()}"
    if os.environ.get(variable):
        value, source = os.environ[variable], variable
    elif from_user := parse(files.read_text(user_file())).get(key):
        value, source = from_user, user_file()
    else:
        value, source = CHOICES.get(key, ("",))[0], "default"
    if key not in CHOICES:
        return value, source
    value = choice(key, value, source)
    from_bank = choice(key, bank_config.get(key) or value, BANK_FILE)
    return (from_bank, BANK_FILE) if CHOICES[key].index(from_bank) > CHOICES[key].index(value) else (value, source)


def store(path: str, key: str, value: str) -> None:
    """Set one key and keep every other byte. The caller holds the lock."""
    text = files.read_exact(path)
    lines, newline = text.splitlines(keepends=True), files.newline_of(text)
    matches = [number for number, line in enumerate(lines) if _pair(line)[0] == key]
    if matches:
        lines[matches[-1]] = f"{key}={value}{newline}"
    else:
        lines.append(f"{newline if text and not text.endswith(newline) else ''}{key}={value}{newline}")
    files.write_atomic(path, "".join(lines))
