"""Editing a table of a TOML file in place. Each result is parsed again before it is returned."""

import tomllib
from collections.abc import Mapping
from typing import Any

import tomlkit

from memory_bank import files
from memory_bank.errors import MemoryBankError


def loads(text: str, path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text.lstrip("\ufeff"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise MemoryBankError(f"{path} is not valid TOML: {error}; correct it") from None


def with_values(text: str, path: str, parent: str, name: str, values: Mapping[str, object]) -> str:
    """Return the text with these values set in the table `parent.name`, which is added if it is missing."""
    is_new = name not in loads(text, path).get(parent, {})
    if is_new and (longer := _appended(text, path, {parent: {name: values}})):
        return longer
    document: Any = tomlkit.parse(text.lstrip("\ufeff"))
    if is_new:
        document[parent][name] = tomlkit.inline_table()
    for key, value in values.items():
        document[parent][name][key] = value
    return _checked(tomlkit.dumps(document), path)


def without_table(text: str, path: str, parent: str, name: str) -> str:
    document: Any = tomlkit.parse(text.lstrip("\ufeff"))
    del document[parent][name]
    return _checked(tomlkit.dumps(document), path)


def _appended(text: str, path: str, table: Mapping[str, Any]) -> str | None:
    """Return the text with a table added at the end, or None if TOML forbids that since its parent is inline."""
    newline = files.newline_of(text)
    if text.strip():
        if not text.endswith("\n"):
            text += newline
        text += newline
    try:
        return _checked(text + tomlkit.dumps(table).replace("\n", newline), path)
    except MemoryBankError:
        return None


def _checked(text: str, path: str) -> str:
    """Return edited text after parsing it again, so that invalid TOML is never written."""
    loads(text, path)
    return text
