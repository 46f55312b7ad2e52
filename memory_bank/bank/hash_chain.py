"""skill-memory-bank's `index.json` holds hashes of the latest log entries. Appending leaves them valid."""

import hashlib
import json
import re
from typing import Any

from memory_bank import files
from memory_bank.bank.model import Bank

INDEX_FILE = "index.json"


def load_index(bank: Bank) -> dict[str, Any]:
    """Empty if there is none, or none that its own tool could read."""
    try:
        listing = json.loads(files.read_text(bank.file(INDEX_FILE)) or "{}")
    except (ValueError, RecursionError):
        return {}
    return listing if isinstance(listing, dict) else {}


def _hashes(log: str) -> set[str]:
    entries = re.split(r"(?m)^(?=## \d{4}-\d\d-\d\d)", log.replace("\r\n", "\n"))[1:]
    return {hashlib.sha256(entry.rstrip("\n").encode()).hexdigest() for entry in entries}


def drop_missing(bank: Bank, log_before: str, log_after: str) -> None:
    """Take removed entries out of the chain, so that their removal does not look like tampering."""
    listing, gone = load_index(bank), _hashes(log_before) - _hashes(log_after)
    chain = listing.get("progress_chain")
    if isinstance(chain, dict) and isinstance(tail := chain.get("tail"), list):
        chain["tail"] = [link for link in tail if not (isinstance(link, dict) and link.get("sha256") in gone)]
        if chain["tail"] != tail:
            bank.write(INDEX_FILE, json.dumps(listing, indent=2, ensure_ascii=False) + "\n")
