"""Putting the page together, and where it goes."""

import base64
import hashlib
import json
import os
import tempfile
from pathlib import Path
from string import Template

from memory_bank import files, git
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.ops import catch_up, forget
from memory_bank.view import data

_FOLDER = Path(__file__).parent
# The files of `script/`, in the order in which they are joined.
_SCRIPTS = (
    "dom",
    "routing",
    "place",
    "texts",
    "query",
    "search",
    "lists",
    "chat",
    "details",
    "brief",
    "views",
    "theme",
    "keyboard",
    "main",
)


def _asset(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")


def _script() -> str:
    parts = [_asset(f"script/{name}.js") for name in _SCRIPTS]
    return "\n".join(['"use strict";', *parts])


def render(bank: Bank) -> str:
    script = _script()
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=script,
        # The policy lets this one script run, and nothing load.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=json.dumps(data.gather(bank), separators=(",", ":")).replace("<", "\\u003c"),
    )


def write(bank: Bank, output: str | None) -> str:
    """Returns the page's path. It holds private chats, so it is the user's alone and never replaces a tracked file."""
    path = os.path.abspath(output) if output else _default_path(bank)
    if not os.path.isdir(os.path.dirname(path)):
        raise MemoryBankError(f"there is no folder {os.path.dirname(path)}; create it first")
    if output:
        _require_replaceable(bank, path, output)
    catch_up.if_possible(bank)
    files.write_atomic(path, render(bank), mode=files.PRIVATE_FILE)
    return path


def _default_path(bank: Bank) -> str:
    if not bank.awaits_init and os.access(bank.private, os.W_OK):
        return bank.private_file(forget.VIEW_FILE)
    return os.path.join(tempfile.mkdtemp(prefix="mb-"), "view.html")


def _require_replaceable(bank: Bank, path: str, as_typed: str) -> None:
    if bank.repository and _is_tracked(path):
        raise MemoryBankError(f"git tracks {as_typed}, and the page holds private chats; choose another file")
    has_content = os.path.isfile(path) and os.path.getsize(path) > 0
    if has_content and not path.lower().endswith((".html", ".htm")):
        raise MemoryBankError(f"{as_typed} exists and is no web page, so it is not replaced; choose another file")


def _is_tracked(path: str) -> bool:
    folder = os.path.realpath(os.path.dirname(path))
    repository = git.find(folder)
    if repository is None:
        return False
    relative = os.path.relpath(os.path.join(folder, os.path.basename(path)), repository.root)
    return bool(git.run(repository.root, "--literal-pathspecs", "ls-files", "--", relative).data)
