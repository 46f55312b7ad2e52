"""The body of a session record, both ways. What people wrote is always quoted, so it cannot pass for structure."""

from collections.abc import Callable, Iterable

from memory_bank.capture.entries import COMMANDS, Entry
from memory_bank.text import dates, markdown

_HEADINGS = {"prompt": "Prompt", "answer": "Answer", "done": "Summary"}
_ACTIONS = {"read": "Read", "edit": "Edited", "delete": "Deleted", "passed": "Passed", "failed": "Failed", "ran": "Ran"}
_HEADING_KINDS = {word.lower(): kind for kind, word in _HEADINGS.items()}
_ACTION_KINDS = {word.lower(): kind for kind, word in _ACTIONS.items()}
_WORK = "Work"
_NEXT = "Next:"
_LOGGED = "Closed."
_SUBAGENT = " (subagent)"


def _quoted(content: str, indent: str = "") -> str:
    return "".join(f"{indent}> {line}\n" if line else f"{indent}>\n" for line in content.split("\n"))


def _code(content: str) -> str:
    fence = "`"
    while fence in content:
        fence += "`"
    return f"{fence} {content} {fence}" if len(fence) > 1 else f"`{content}`"


def render(entries: Iterable[Entry], previous: Entry | None = None) -> str:
    """Markdown to append to a record whose last entry is `previous`."""
    parts = []
    for entry in entries:
        if entry.kind in _HEADINGS:
            parts.append(f"\n## {_HEADINGS[entry.kind]} · {dates.minute(entry.time)}\n\n{_quoted(entry.text)}")
            if entry.detail:
                parts.append(f"\n{_NEXT}\n\n{_quoted(entry.detail)}")
        elif entry.kind in _ACTIONS:
            if previous is None or previous.kind not in _ACTIONS or entry.time - previous.time > 1800:
                parts.append(f"\n### {_WORK} · {dates.minute(entry.time)}\n\n")
            parts.append(f"- {_ACTIONS[entry.kind]} {_code(entry.text)}{_SUBAGENT if entry.by_subagent else ''}\n")
            if entry.detail:
                parts.append(_quoted(entry.detail, "  "))
        elif entry.kind == "logged":
            parts.append(f"\n{_LOGGED}\n")
        previous = entry
    return "".join(parts)


def parse(body: str, started: float = 0.0) -> list[Entry]:
    found: list[Entry] = []
    moment, field = started, ""
    quoted: list[str] = []
    moments: dict[str, float] = {}
    for row in [*body.split("\n"), "#"]:
        line = row.lstrip()
        if line.startswith(">") and field:
            quoted.append(line[2:] if line.startswith("> ") else line[1:])
            continue
        if not line:
            continue
        if quoted:
            found[-1] = found[-1]._replace(**{field: "\n".join(quoted)})  # type: ignore[arg-type]
            quoted = []
        field = ""
        if line.startswith("#"):
            word, dot, when = line.lstrip("# ").partition(" · ")
            if dot:
                moment = moments[when] = moments.get(when) or dates.epoch(when) or moment
                if kind := _HEADING_KINDS.get(word.lower()):
                    found.append(Entry(kind, time=moment))
                    field = "text"
        elif line == _NEXT and found and found[-1].kind == "done":
            field = "detail"
        elif line.rstrip() == _LOGGED:
            found.append(Entry("logged", time=moment))
        elif action := _action(line.rstrip(), moment):
            found.append(action)
            field = "detail"
        else:
            found += _foreign(markdown.without_bullet(line), moment)
    return found


def relabelled(body: str, kind_of: Callable[[Entry], str]) -> str:
    """The same text, with each command's label as `kind_of` gives it."""
    commands = (entry for entry in parse(body) if entry.kind in COMMANDS)
    rows = []
    for row in body.split("\n"):
        action = _action(row.strip(), 0.0)
        if action and action.kind in COMMANDS:
            row = row.replace(_ACTIONS[action.kind], _ACTIONS[kind_of(next(commands, action))], 1)
        rows.append(row)
    return "\n".join(rows)


def _action(line: str, moment: float) -> Entry | None:
    word, _, code = markdown.without_bullet(line).partition(" ")
    by_subagent = code.endswith(_SUBAGENT)
    code = code.removesuffix(_SUBAGENT)
    if word.lower() not in _ACTION_KINDS or not code.startswith("`") or not code.endswith("`"):
        return None
    fence = len(code) - len(code.lstrip("`"))
    margin = fence + 1 if fence > 1 else 1
    return Entry(_ACTION_KINDS[word.lower()], code[margin:-margin], time=moment, by_subagent=by_subagent)


def _foreign(line: str, moment: float) -> list[Entry]:
    """A line added by hand, or a turn as skill-memory-bank logged it."""
    _, is_turn, rest = line.partition(' — User: "')
    if not is_turn:
        return [Entry("text", line, time=moment)]
    prompt, _, facts = rest.rpartition('" · ')
    paths = facts.partition("files: ")[2].partition(" · ")[0].split(",")
    edits = [Entry("edit", path.strip(), time=moment) for path in paths if path.strip(" -—") not in ("", "(none)")]
    return [Entry("prompt", prompt or rest, time=moment), *edits]
