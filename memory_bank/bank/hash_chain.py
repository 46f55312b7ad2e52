"""skill-memory-bank's `index.json` holds hashes of the latest log entries. Appending leaves them valid."""

import hashlib
import json
import re
from typing import Any

from memory_bank import files
from memory_bank.bank.model import Bank

INDEX_FILE = "index.json"


def load_index(bank: Bank) -> dict[str, Any]:
    """Return skill-memory-bank's `index.json`, or an empty dict if it is missing or invalid."""
    try:
        listing = json.loads(files.read_text(bank.file(INDEX_FILE)) or "{}")
    except (ValueError, RecursionError):
        return {}
    if not isinstance(listing, dict):
        return {}
    return listing


def drop_missing(bank: Bank, log_before: str, log_after: str) -> None:
    """Take removed entries out of the hashes in `index.json`, so that their removal does not look like tampering."""
    listing = load_index(bank)
    chain = listing.get("progress_chain")
    if not isinstance(chain, dict) or not isinstance(chain.get("tail"), list):
        return
    gone = _hashes(log_before) - _hashes(log_after)
    kept = [link for link in chain["tail"] if not _is_among(link, gone)]
    if kept != chain["tail"]:
        chain["tail"] = kept
        bank.write(INDEX_FILE, json.dumps(listing, indent=2, ensure_ascii=False) + "\n")


def _hashes(log: str) -> set[str]:
    entries = re.split(r"(?m)^(?=## \d{4}-\d\d-\d\d)", log.replace("\r\n", "\n"))[1:]
    return {hashlib.sha256(entry.rstrip("\n").encode()).hexdigest() for entry in entries}


def _is_among(link: object, hashes: set[str]) -> bool:
    return isinstance(link, dict) and link.get("sha256") in hashes
