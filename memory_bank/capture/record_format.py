"""Writing and parsing the body of a session record. What people wrote is quoted, so it cannot pass for structure."""

import re
from collections.abc import Callable, Iterable

from memory_bank import text
from memory_bank.capture.entries import COMMANDS, Entry, Kind
from memory_bank.text import dates, markdown, redaction

_HEADINGS: dict[Kind, str] = {
    "prompt": "Prompt",
    "answer": "Answer",
    "reply": "Reply",
    "choice": "Choice",
    "done": "Summary",
}
_DETAIL_LABELS: dict[Kind, str] = {"done": "Next:", "reply": "Asked:", "choice": "Asked:"}
_ACTIONS: dict[Kind, str] = {
    "read": "Read",
    "edit": "Edited",
    "delete": "Deleted",
    "passed": "Passed",
    "failed": "Failed",
    "ran": "Ran",
    "refused": "Refused",
}
_HEADING_KINDS = {word.lower(): kind for kind, word in _HEADINGS.items()}
_ACTION_KINDS = {word.lower(): kind for kind, word in _ACTIONS.items()}
_WORK = "Work"
_LOGGED = "Closed."
_SUBAGENT = " (subagent)"
_LONGEST_PAUSE = 1800  # seconds; after a longer one, work gets a new heading with its time
# Each piece is redacted as the text that it holds, so that our marks neither hide a secret nor pass for one.
_PIECE = r"""(?mx)
    (?P<quote> (?: ^[ ]*> .*\n )++ )                 # "> Fix the totals"
    | ^(?P<label> -[ ][A-Z][a-z]{2,6}[ ]`++ )        # "- Passed `pytest -q` (subagent)"
      (?P<code> .*[^`\n] )
      (?P<closing> `++ (?:[ ]\(subagent\))? \n )
    | ^.+\n (?: ^(?![ ]*>|-[ ]|\#) .+\n )*+          # a heading, or a paragraph added by hand
"""


def render(entries: Iterable[Entry], previous: Entry | None = None) -> str:
    """Markdown to append to a record whose last entry is `previous`."""
    parts = []
    for entry in entries:
        if entry.kind in _HEADINGS:
            parts.append(_render_message(entry))
        elif entry.kind in _ACTIONS:
            if _starts_work(entry, previous):
                parts.append(f"\n### {_WORK} · {dates.minute(entry.time)}\n\n")
            parts.append(_render_action(entry))
        elif entry.kind == "logged":
            parts.append(f"\n{_LOGGED}\n")
        previous = entry
    return "".join(parts)


def _starts_work(entry: Entry, previous: Entry | None) -> bool:
    if previous is None or previous.kind not in _ACTIONS:
        return True
    return entry.time - previous.time > _LONGEST_PAUSE


def _render_message(entry: Entry) -> str:
    section = f"\n## {_HEADINGS[entry.kind]} · {dates.minute(entry.time)}\n\n{_quoted(entry.text)}"
    if entry.detail and entry.kind in _DETAIL_LABELS:
        section += f"\n{_DETAIL_LABELS[entry.kind]}\n\n{_quoted(entry.detail)}"
    return section


def _render_action(entry: Entry) -> str:
    item = f"- {_ACTIONS[entry.kind]} {_code(entry.text)}"
    if entry.by_subagent:
        item += _SUBAGENT
    item += "\n"
    if entry.detail:
        item += _quoted(entry.detail, "  ")
    return item


def _quoted(content: str, indent: str = "") -> str:
    rows = []
    for line in content.split("\n"):
        if line:
            rows.append(f"{indent}> {line}\n")
        else:
            rows.append(f"{indent}>\n")
    return "".join(rows)


def _code(content: str) -> str:
    if "`" not in content:
        return f"`{content}`"
    fence = "``"
    while fence in content:
        fence += "`"
    return f"{fence} {content} {fence}"


def parse(body: str, started: float = 0.0) -> list[Entry]:
    parser = _Parser(started)
    for row in body.split("\n"):
        if line := row.lstrip():
            parser.read(line)
    parser.end_quote()
    return parser.entries


class _Parser:
    """Reads a record's lines in order. A quote belongs to the entry above it, as its text or its detail."""

    def __init__(self, started: float) -> None:
        self.entries: list[Entry] = []
        self._moment = started
        self._moments: dict[str, float] = {}  # parsing a date is slow, and many headings share one
        self._takes_quote = False
        self._quote_is_text = False
        self._quote: list[str] = []

    def read(self, line: str) -> None:
        if self._takes_quote and line.startswith(">"):
            self._quote.append(line[1:].removeprefix(" "))
            return
        self.end_quote()
        if line.startswith("#"):
            self._read_heading(line)
        elif self.entries and line == _DETAIL_LABELS.get(self.entries[-1].kind):
            self._takes_quote = True
        elif line.rstrip() == _LOGGED:
            self.entries.append(Entry("logged", time=self._moment))
        elif action := _parse_action(line.rstrip(), self._moment):
            self.entries.append(action)
            self._takes_quote = True
        else:
            self.entries += _parse_foreign(markdown.without_bullet(line), self._moment)

    def end_quote(self) -> None:
        if self._quote:
            content = "\n".join(self._quote)
            if self._quote_is_text:
                self.entries[-1] = self.entries[-1]._replace(text=content)
            else:
                self.entries[-1] = self.entries[-1]._replace(detail=content)
            self._quote = []
        self._takes_quote = False
        self._quote_is_text = False

    def _read_heading(self, line: str) -> None:
        word, dot, when = line.lstrip("# ").partition(" · ")
        if not dot:
            return
        self._moment = self._moments.get(when) or dates.epoch(when) or self._moment
        self._moments[when] = self._moment
        if kind := _HEADING_KINDS.get(word.lower()):
            self.entries.append(Entry(kind, time=self._moment))
            self._takes_quote = True
            self._quote_is_text = True


def _parse_action(line: str, moment: float) -> Entry | None:
    """A line such as "- Edited `src/app.py` (subagent)"."""
    word, _, rest = markdown.without_bullet(line).partition(" ")
    kind = _ACTION_KINDS.get(word.lower())
    code = rest.removesuffix(_SUBAGENT)
    if not kind or not code.startswith("`") or not code.endswith("`"):
        return None
    margin = len(code) - len(code.lstrip("`"))
    if margin > 1:  # a longer fence has a space inside it
        margin += 1
    return Entry(kind, code[margin:-margin], time=moment, by_subagent=rest.endswith(_SUBAGENT))


def _parse_foreign(line: str, moment: float) -> list[Entry]:
    """A line added by hand, or a turn as skill-memory-bank logged it."""
    _, is_turn, rest = line.partition(' — User: "')
    if not is_turn:
        return [Entry("text", line, time=moment)]
    prompt, _, facts = rest.rpartition('" · ')
    found = [Entry("prompt", prompt or rest, time=moment)]
    listed = facts.partition("files: ")[2].partition(" · ")[0]
    for path in listed.split(","):
        if path.strip(" -—") not in ("", "(none)"):
            found.append(Entry("edit", path.strip(), time=moment))
    return found


def relabelled(body: str, kind_of: Callable[[Entry], Kind]) -> str:
    """The same text, with each command's label as `kind_of` gives it."""
    commands = (entry for entry in parse(body) if entry.kind in COMMANDS)
    rows = []
    for row in body.split("\n"):
        action = _parse_action(row.strip(), 0.0)
        if action and action.kind in COMMANDS:
            with_detail = next(commands, action)
            row = row.replace(_ACTIONS[action.kind], _ACTIONS[kind_of(with_detail)], 1)
        rows.append(row)
    return "\n".join(rows)


def redacted_body(body: str) -> str:
    """Return a record's body without its secrets, ending with a line break."""
    body = redaction.strip_blocks(text.printable(body))
    if not body.endswith("\n"):
        body += "\n"
    return re.sub(_PIECE, _redacted_piece, body)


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
