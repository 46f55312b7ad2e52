"""Whether an agent's edit would lose lines of the append-only log."""

import os
from collections import Counter
from collections.abc import Mapping
from typing import Any

from memory_bank import files

# A title, a comment or a merge's marker is no entry.
_NOT_ENTRIES = ("# ", "<!--", "<<<<<<<", "=======", ">>>>>>>", "|||||||")


def drops_entries(path: str, arguments: Mapping[str, Any] | None) -> bool:
    """`arguments` are an editing tool's. None means that the file is removed, or replaced by unknown text."""
    before = files.read_text(path)
    if arguments is None:
        return bool(_lines(before))
    for key in ("content", "contents"):
        if isinstance(arguments.get(key), str):
            return bool(_lines(before) - _lines(arguments[key]))
    patch = next((value for value in arguments.values() if isinstance(value, str) and "*** Begin Patch" in value), "")
    if patch:
        return _patch_drops(patch, os.path.basename(path), before)
    after, edits = before, arguments.get("edits")
    for edit in edits if isinstance(edits, list) else [arguments]:
        old, new = (edit.get(key) if isinstance(edit, Mapping) else None for key in ("old_string", "new_string"))
        if isinstance(old, str) and isinstance(new, str) and old:
            after = after.replace(old.replace("\r\n", "\n"), new, -1 if edit.get("replace_all") else 1)
    return bool(_lines(before) - _lines(after))


def _lines(text: str) -> Counter[str]:
    stripped = (line.strip().lstrip("\ufeff") for line in text.splitlines())
    return Counter(line for line in stripped if line and not line.startswith(_NOT_ENTRIES))


def _patch_drops(patch: str, name: str, before: str) -> bool:
    """For Codex's apply_patch."""
    removed: list[str] = []
    added: list[str] = []
    is_ours = False
    for line in patch.splitlines():
        if line.startswith("*** ") and " File: " in line:
            is_ours = os.path.basename(line.partition(" File: ")[2].strip()).lower() == name.lower()
            removed += [before] * (is_ours and not line.startswith("*** Update"))
        elif line.startswith("*** Move to: "):
            removed += [before] * (is_ours or os.path.basename(line.strip()).lower() == name.lower())
        elif is_ours and line[:1] in ("-", "+"):
            (removed if line[0] == "-" else added).append(line[1:])
    return bool((_lines("\n".join(removed)) & _lines(before)) - _lines("\n".join(added)))
