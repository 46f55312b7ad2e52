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
        r"(?P<good>Nothing stale .*)",
        r"(?P<faint>Note: .*)",
        r"(?P<strong>[\d,]+ (?:finding|warning)[^.]*\.)",
        r"(?P<name>.+?:\d+): (?P<warning>warning: .*)",
        r"(?P<name>.+?:\d+): (?P<bad>.*)",
    ],
    "doctor": [r"(?:(?P<good>ok)|(?P<warning>note)|(?P<bad>problem)) +(?P<strong>\S+)"],
    "task list": [r"(?P<name>\S+) +(?:(?P<good>done)|(?P<warning>under way|paused)|open) "],
}


def paint(text: str, theme: str) -> str:
    patterns = [re.compile(pattern) for pattern in _THEMES.get(theme, [])]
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
