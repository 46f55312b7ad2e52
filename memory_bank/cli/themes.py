"""What is coloured on a terminal. Colour only repeats what the words say, and changes no character of them."""

import re

import click

_STYLES = {
    "strong": click.style("", bold=True, reset=False),
    "faint": click.style("", dim=True, reset=False),
    "name": click.style("", fg="cyan", reset=False),
    "good": click.style("", fg="green", reset=False),
    "warning": click.style("", fg="yellow", reset=False),
    "bad": click.style("", fg="red", reset=False),
}
_RESET = click.style("")

# Words that stand alone in a table's column.
_STATE = (
    r"(?:(?P<good>done|DONE|closed|current|in force|fixed(?: later in \S+)?)"
    r"|(?P<warning>under way|paused|may be stale|unconfirmed|not runnable)"
    r"|(?P<bad>stale|no fix seen)"
    r"|(?P<faint>removed|superseded))"
)

# By command: patterns for the start of a line, of which the first that fits is used. A group is named for its style.
_THEMES = {
    "help": [
        r"(?P<strong>Usage:|[A-Z][\w ]+:$)",
        r"  (?P<faint>\$) ",
        r"  (?P<name>(?:-\w, )?--[\w-]+|[a-z-]+(?=  ))",
    ],
    "recall": [
        r"\d+\. (?P<warning>\[[^\]]*\] )?(?P<strong>.*) (?P<faint>\([^()]*\))$",  # 1. [superseded] Title (note)
        r"   id (?P<name>.+?) (?P<faint>· .*)",
    ],
    "check": [
        r"(?P<good>Nothing (?:stale|new) .*)",
        r"(?P<faint>Note: .*)",
        r"(?P<strong>[\d,]+ (?:finding|warning)[^.]*\.)",
        r"(?P<name>.+?:\d+): (?P<warning>warning: .*)",
        r"(?P<name>.+?:\d+): (?P<bad>.*)",
    ],
    "doctor": [r"(?:(?P<good>ok)|(?P<warning>note)|(?P<bad>problem)) +(?P<strong>\S+)"],
    "list": [
        r"(?P<faint>(?:Showing|Note:|No) \S.*)",
        rf"(?P<name>\S.*?)(?=  )(?:.*?  {_STATE}  )?",
    ],
    "status": [
        r"(?P<bad>Problems)  ",
        r"(?P<strong>Stale) +(?P<warning>[\d,]+ notes?)",
        r"(?P<strong>\S.*?)  ",
        r" +(?P<bad>Still failing)",
        r" +(?P<name>\S+)  ",
    ],
    "task list": [rf"(?P<name>\S+) +(?:{_STATE}|open) "],
}


def paint(text: str, theme: str) -> str:
    """A sub-command with no theme of its own has its command's."""
    own = _THEMES.get(theme) or _THEMES.get(theme.partition(" ")[0], [])
    patterns = [re.compile(pattern) for pattern in own]
    return "\n".join(_paint_line(line, patterns) for line in text.split("\n"))


def _paint_line(line: str, patterns: list[re.Pattern[str]]) -> str:
    for pattern in patterns:
        if match := pattern.match(line):
            # From the right, so that the places of the earlier groups hold.
            for style in sorted(match.groupdict(), key=match.start, reverse=True):
                start, end = match.span(style)
                if start < end:
                    line = f"{line[:start]}{_STYLES[style]}{line[start:end]}{_RESET}{line[end:]}"
            break
    return line
