"""Putting the page together, and where it goes."""

import base64
import hashlib
import json
import os
import subprocess
import tempfile
from pathlib import Path
from string import Template

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.ops import catch_up, forget
from memory_bank.view import data


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def render(bank: Bank) -> str:
    script = _asset("page.js")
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
    if output and bank.repository and _is_tracked(path):
        raise MemoryBankError(f"git tracks {output}, and the page holds private chats; choose another file")
    if output and os.path.isfile(path) and os.path.getsize(path) and not path.lower().endswith((".html", ".htm")):
        raise MemoryBankError(f"{output} exists and is no web page, so it is not replaced; choose another file")
    catch_up.if_possible(bank)
    files.write_atomic(path, render(bank), mode=files.PRIVATE_FILE)
    return path


def _default_path(bank: Bank) -> str:
    is_writable = not bank.awaits_init and os.access(bank.private, os.W_OK)
    return (
        bank.private_file(forget.VIEW_FILE) if is_writable else os.path.join(tempfile.mkdtemp("", "mb-"), "view.html")
    )


def _is_tracked(path: str) -> bool:
    command = ["git", "--literal-pathspecs", "ls-files", "--error-unmatch", "--", os.path.basename(path)]
    return subprocess.run(command, cwd=os.path.dirname(path), capture_output=True, check=False).returncode == 0
