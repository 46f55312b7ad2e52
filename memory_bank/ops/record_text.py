"""A session record as it travels: redacted, and with only the state that holds on any machine."""

import json

from memory_bank import text
from memory_bank.capture import record_format
from memory_bank.capture.chat import STATE_KEY
from memory_bank.capture.chat_state import LATEST_TIME, State
from memory_bank.text import markdown, redaction


def portable(record: str) -> str:
    record = text.printable(record.removeprefix("\ufeff"))
    fields, body = markdown.split_front_matter(record)
    state = _portable_state(markdown.field_text(fields, STATE_KEY))
    # The goal is derived from the body again whenever a record is saved.
    head = markdown.update_front_matter(record.removesuffix(body), {STATE_KEY: None, "goal": None})
    return markdown.update_front_matter(
        redaction.redact(head) + record_format.redacted_body(body), {STATE_KEY: json.dumps(state)}
    )


def _portable_state(saved: str) -> State:
    """Values of the right type under a few keys. The rest names files and journals of one machine."""
    try:
        found = dict(json.loads(saved))
    except (ValueError, TypeError, RecursionError):
        return {}
    state: State = {}
    if found.get("main") is True:
        state["main"] = True
    if found.get("ended") is True:
        state["ended"] = True
    if found.get("delegated") is True:
        state["delegated"] = True
    if found.get("scripted") is True:
        state["scripted"] = True
    if isinstance(found.get("imported"), int) and found["imported"] >= 0:
        state["imported"] = found["imported"]
    if isinstance(found.get("updated"), int | float) and 0 < found["updated"] < LATEST_TIME:
        state["updated"] = found["updated"]
    return state
