"""A session record as it travels: redacted, and with only the state that holds on any machine."""

import json
import re

from memory_bank import text
from memory_bank.capture.chat import STATE_KEY
from memory_bank.capture.chat_state import LATEST_TIME, State
from memory_bank.text import markdown, redaction

# Each piece is redacted as the text that it holds, so that our marks neither hide a secret nor pass for one.
_PIECE = re.compile(
    r"""(?mx)
    (?P<quote> (?: ^[ ]*> .*\n )++ )                 # "> Fix the totals"
    | ^(?P<label> -[ ][A-Z][a-z]{2,6}[ ]`++ )        # "- Passed `pytest -q` (subagent)"
      (?P<code> .*[^`\n] )
      (?P<closing> `++ (?:[ ]\(subagent\))? \n )
    | ^.+\n (?: ^(?![ ]*>|-[ ]|\#) .+\n )*+          # a heading, or a paragraph added by hand
    """
)


def portable(record: str) -> str:
    record = text.printable(record.removeprefix("\ufeff"))
    fields, body = markdown.split_front_matter(record)
    state = _portable_state(markdown.field_text(fields, STATE_KEY))
    # The goal is derived from the body again whenever a record is saved.
    head = markdown.update_front_matter(record.removesuffix(body), {STATE_KEY: None, "goal": None})
    return markdown.update_front_matter(redaction.redact(head) + redacted_body(body), {STATE_KEY: json.dumps(state)})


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


def redacted_body(body: str) -> str:
    body = redaction.strip_blocks(text.printable(body))
    if not body.endswith("\n"):
        body += "\n"
    return _PIECE.sub(_redacted_piece, body)


def _redacted_piece(piece: re.Match[str]) -> str:
    if piece["quote"]:
        return _redacted_quote(piece["quote"])
    if piece["label"]:
        return piece["label"] + redaction.redact(piece["code"]) + piece["closing"]
    return redaction.redact(piece[0].removesuffix("\n")) + "\n"


def _redacted_quote(quote: str) -> str:
    said = "\n".join(line.lstrip()[1:].removeprefix(" ") for line in quote[:-1].split("\n"))
    redacted = redaction.redact(said)
    if redacted == said:
        return quote
    indent = quote.partition(">")[0]
    return "".join(f"{indent}> {line}".rstrip() + "\n" for line in redacted.split("\n"))
