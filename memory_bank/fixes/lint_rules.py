"""The rules that a linter or a type checker names in its output."""

import re

from memory_bank import text

_CODE = r"[A-Z]{1,5}\d{3,5}"  # F401, TS2345, SC2086
_NAME = r"@?[A-Za-z][\w-]*(?:(?:[/.]|::)[\w-]+)*"  # errcheck, no-undef, Style/For, clippy::ptr_arg
_PLACE = r"(?<!\S)\S+\.\w+(?::\d+(?::\d+)?|\(\d+,\d+\))"  # a.py:3, a.go:3:1, a.ts(3,1)
_LEVEL = r"(?:(?i:error|warning|note|info|style)|[CWEF])"
# One shape a line, each with the tools that print it. The first that fits a line counts.
_SHAPES = (
    # mypy, pyright, pylint, golangci-lint, swiftlint, clang-tidy
    rf"{_PLACE}:? (?:- )?(?:{_LEVEL}: )?(?P<says>[^:].+?) +[(\[](?P<rule>{_NAME})[)\]]$",
    rf"{_PLACE}:? (?:- )?(?:{_LEVEL}:? )?(?P<rule>{_CODE}):? (?:\[\*\] )?(?P<says>.+)",  # flake8, tsc, dotnet
    rf"^(?P<rule>{_CODE}) (?:\[\*\] )?(?P<says>.+)",  # ruff
    rf"\^[-^]* (?P<rule>{_CODE})(?: \(\w+\))?: (?P<says>.+)",  # shellcheck
    rf"{_PLACE}: {_LEVEL}: (?:\[\w+\] )?(?P<rule>[A-Z]\w+(?:/\w+)+): (?P<says>.+)",  # rubocop
    rf"(?:^|\s)\d+:\d+ +(?:error|✖) +(?P<says>.+?)  +(?P<rule>{_NAME})$",  # eslint, stylelint
    r"(?:^|\] )\* (?P<rule>[a-z]\w+): \d+(?P<says>)$",  # golangci-lint's count, which is all that `| tail` leaves
    rf"{_PLACE} (?P<rule>\w+(?:/\w+)+) (?P<says>)",  # biome
    rf"^[×x] \w[\w-]*\((?P<rule>{_NAME})\): (?P<says>.+)",  # oxlint
    rf"^= (?:note|help): .*#\[(?:warn|deny|allow)\((?P<rule>(?!warnings){_NAME})\)\](?P<says>)",  # clippy, rustc
)
_LINE_CHARS = 300


def named_in(output: str) -> dict[str, str]:
    """Return each rule with the first message that it gave, which may be empty."""
    rules: dict[str, str] = {}
    for row in output.split("\n"):
        line = row.strip()[:_LINE_CHARS]
        for shape in _SHAPES:
            if found := re.search(shape, line):
                rules.setdefault(found["rule"], text.one_line(found["says"]))
                break
    return rules
