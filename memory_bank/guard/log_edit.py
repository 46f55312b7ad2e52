"""Whether an agent's edit would lose lines of the append-only log."""

import os
from collections import Counter
from collections.abc import Mapping
from typing import Any

from memory_bank import files
from memory_bank.text import host_formats

# A title, a comment or a merge's marker is no entry.
_NOT_ENTRIES = ("# ", "<!--", "<<<<<<<", "=======", ">>>>>>>", "|||||||")


def drops_entries(path: str, arguments: Mapping[str, Any] | None) -> bool:
    """`arguments` are an editing tool's. None means that the file is removed, or replaced by unknown text."""
    before = files.read_text(path)
    if arguments is None:
        return _loses_lines(before, "")
    for key in ("content", "contents"):
        if isinstance(arguments.get(key), str):
            return _loses_lines(before, arguments[key])
    for value in arguments.values():
        if isinstance(value, str) and host_formats.PATCH_BEGIN in value:
            return _patch_drops_entries(value, path, before)
    return _loses_lines(before, _after_edits(before, arguments))


def _loses_lines(before: str, after: str) -> bool:
    return bool(_entry_lines(before) - _entry_lines(after))


def _entry_lines(text: str) -> Counter[str]:
    stripped = (line.strip().lstrip("\ufeff") for line in text.splitlines())
    return Counter(line for line in stripped if line and not line.startswith(_NOT_ENTRIES))


def _after_edits(text: str, arguments: Mapping[str, Any]) -> str:
    """The text after one replacement of `old_string` by `new_string`, or after a list of such `edits`."""
    edits = arguments.get("edits")
    if not isinstance(edits, list):
        edits = [arguments]
    for edit in edits:
        if not isinstance(edit, Mapping):
            continue
        old = edit.get("old_string")
        new = edit.get("new_string")
        if isinstance(old, str) and isinstance(new, str) and old:
            count = -1 if edit.get("replace_all") else 1
            text = text.replace(old.replace("\r\n", "\n"), new, count)
    return text


def _patch_drops_entries(patch_text: str, path: str, before: str) -> bool:
    removed: list[str] = []
    added: list[str] = []
    for change in host_formats.parse_patch(
        "\n".join(patch_text.splitlines())
    ):  # with the line breaks of `_entry_lines`
        if _has_same_name(change.path, path):
            removed.extend(change.removed)
            added.extend(change.added)
            if change.action != "update" or change.moved_to:
                removed.append(before)
        elif change.moved_to and _has_same_name(change.moved_to, path):
            removed.append(before)
    lost = _entry_lines("\n".join(removed)) & _entry_lines(before)
    return bool(lost - _entry_lines("\n".join(added)))


def _has_same_name(path: str, other: str) -> bool:
    return os.path.basename(path).lower() == os.path.basename(other).lower()
