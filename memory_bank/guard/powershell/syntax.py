"""PowerShell's text as pipelines of words. It tells code from data, and leaves operators and keywords as plain words.

Any text gives a result: what is left open ends where the text does.
"""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from memory_bank.errors import MemoryBankError
from memory_bank.guard.effects import MAX_DEPTH

# A group is (…), $(…) or @(…); a block is {…}; a table is @{…}.
Kind = Literal["bare", "quoted", "variable", "comma", "group", "block", "table", "redirect", "call"]


class Piece(NamedTuple):
    kind: Kind
    text: str = ""
    body: "Sequence[Pipeline]" = ()


Word = list[Piece]


class Pipeline(NamedTuple):
    stages: list[list[Word]]
    variable: str = ""  # the one that it sets
    is_whole_value: bool = False  # `$a = …`, as against `$a += …` or `$a.b = …`


_SINGLE = "'‘’‚‛"
_DOUBLE = '"“”„'
_NAME = r"\{[^}]*+\} | \w++ (?: :\w++ )? | [$?^]"
_BLANK = re.compile(r"(?: [^\S\n] | `\n | <\#.*?(?:\#>|\Z) | \#[^\n]*+ )*+", re.VERBOSE | re.DOTALL)
_PIPE = re.compile(r"\s*+\|(?!\|)")
_END = re.compile(r"&&|\|\||[;&\n]")
_CALL = re.compile(r"&(?!&)|\.(?=[\s$('\"])")
_REDIRECT = re.compile(r"[\d*]?>(?:&\d|>)?|<")
_VERBATIM = re.compile(r"--%\s([^\n|]*+)")
_ASSIGNMENT = re.compile(
    rf"""
    (?: \[ [\w.]++ (?:\[\])? \] [ ]*+ )*+ \$ (?P<name> {_NAME} )                  # [string]$a
    (?P<part> (?: \.\w++ | \[ [^\]\n]*+ \] | [ ]*+ , [ ]*+ \$\w++ )*+ )           # .b[0]
    (?: [ \t]*+ (?P<operator> [-+*/%] | \?\? )? = | [ ]++ (?P<loop> in ) \s )     # +=
    """,
    re.VERBOSE | re.IGNORECASE,
)
_VARIABLE = re.compile(rf"\$({_NAME})", re.VERBOSE)
_OPENING = re.compile(r"[$@]?\(|@?\{")
_OPENED: dict[str, Kind] = {"{": "block", "@{": "table"}
_COMMA = re.compile(r"[ \t]*+,\s*+")
_BARE = re.compile(rf"(?: `[^\n] | \$(?![\w{{($?^]) | [^\s`$(){{}};&|,{_SINGLE}{_DOUBLE}] )++", re.VERBOSE)
_SINGLE_QUOTED = re.compile(rf"[{_SINGLE}]((?:[^{_SINGLE}]|[{_SINGLE}]{{2}})*+)[{_SINGLE}]?")
_SINGLE_HERE = re.compile(rf"@[{_SINGLE}][ \t]*+(?=\n)(.*?)(?:\n[{_SINGLE}]@|\Z)", re.DOTALL)
_DOUBLE_HERE = re.compile(rf"@[{_DOUBLE}][ \t]*+(?=\n)")
_DOUBLE_HERE_END = re.compile(rf"\n[{_DOUBLE}]@|\Z")
_DOUBLE_HERE_TEXT = re.compile(r"`(.)|(.[^`$\n]*+)", re.DOTALL)
_DOUBLE_QUOTE = re.compile(f"[{_DOUBLE}]")
_DOUBLE_END = re.compile(rf"[{_DOUBLE}](?![{_DOUBLE}])|\Z")
_DOUBLE_TEXT = re.compile(rf"`(.)|[{_DOUBLE}]([{_DOUBLE}])|(.[^`${_DOUBLE}]*+)", re.DOTALL)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def parse(text: str) -> list[Pipeline]:
    """Raises MemoryBankError if it is nested too deep."""
    return _Parser(text.replace("\r\n", "\n").replace("\0", "")).pipelines(closing="", depth=0)


def is_expression(word: Word) -> bool:
    """Whether it starts with a value or a type, as `$a.b`, `'a'` and `[IO.File]::Exists` do."""
    return word[0].kind != "bare" or word[0].text.startswith("[")


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self._text, self._position)
        if found:
            self._position = found.end()
        return found

    def _next(self) -> str:
        return self._text[self._position : self._position + 1]

    def _skip_lines(self) -> None:
        while self._take(_BLANK) and self._next() == "\n":
            self._position += 1

    def pipelines(self, closing: str, depth: int) -> list[Pipeline]:
        if depth > MAX_DEPTH:
            raise MemoryBankError(f"it is nested more than {MAX_DEPTH} deep")
        found: list[Pipeline] = []
        while True:
            self._skip_lines()
            start = self._position
            if self._next() in ("", closing):
                self._position += len(self._next())
                return found
            found.append(self._pipeline(depth))
            if not self._take(_END) and self._position == start:  # a stray bracket
                self._position += 1

    def _pipeline(self, depth: int) -> Pipeline:
        assignment = self._take(_ASSIGNMENT)
        stages = [self._stage(depth)]
        while self._take(_PIPE):
            stages.append(self._stage(depth))
        if not assignment:
            return Pipeline(stages)
        return Pipeline(stages, _name(assignment["name"]), not any(assignment.group("part", "operator", "loop")))

    def _stage(self, depth: int) -> list[Word]:
        self._skip_lines()
        words = [[Piece("call")]] if self._take(_CALL) else []
        while True:
            self._take(_BLANK)
            if redirect := self._take(_REDIRECT):
                words.append([Piece("redirect", redirect[0])])
            elif verbatim := self._take(_VERBATIM):
                words += [[Piece("quoted", word.strip('"'))] for word in verbatim[1].split()]
            elif word := self._word(depth):
                words.append(word)
            else:
                return words

    def _word(self, depth: int) -> Word:
        word: Word = []
        while not (word and self._ends(word)):
            pieces = self._pieces(depth)
            if not pieces:
                break
            word += pieces
        return word

    def _ends(self, word: Word) -> bool:
        if word[-1].kind == "comma":
            return False
        if self._next() == "(":  # a method's arguments belong to it, but `iex(…)` is two words
            return not is_expression(word)
        return word[-1].kind == "block" or self._next() in ("{", ">", "#")

    def _pieces(self, depth: int) -> list[Piece]:
        if here := self._take(_SINGLE_HERE):
            return [Piece("quoted", here[1][1:])]
        if quoted := self._take(_SINGLE_QUOTED):
            return [Piece("quoted", re.sub(f"[{_SINGLE}]([{_SINGLE}])", r"\1", quoted[1]))]
        if self._take(_DOUBLE_HERE):
            return self._expandable(_DOUBLE_HERE_TEXT, _DOUBLE_HERE_END, depth)
        if self._take(_DOUBLE_QUOTE):
            return self._expandable(_DOUBLE_TEXT, _DOUBLE_END, depth)
        if self._take(_COMMA):
            return [Piece("comma")]
        if piece := self._evaluated(depth):
            return [piece]
        if bare := self._take(_BARE):
            return [Piece("bare", re.sub("`(.)", r"\1", bare[0]))]
        return []

    def _evaluated(self, depth: int) -> Piece | None:
        if variable := self._take(_VARIABLE):
            return Piece("variable", _name(variable[1]))
        if opening := self._take(_OPENING):
            closing = ")" if opening[0].endswith("(") else "}"
            return Piece(_OPENED.get(opening[0], "group"), body=self.pipelines(closing, depth + 1))
        return None

    def _expandable(self, text: re.Pattern[str], end: re.Pattern[str], depth: int) -> list[Piece]:
        """The rest of a string in double quotes."""
        pieces = [Piece("quoted")]
        while not self._take(end):
            if self._next() == "$" and (piece := self._evaluated(depth)):
                pieces.append(piece)
            elif found := self._take(text):
                literal = found[found.lastindex or 0]
                pieces.append(Piece("quoted", _ESCAPES.get(found[1], literal)))
        return pieces


def _name(written: str) -> str:
    return written.strip("{}").lower().removeprefix("script:").removeprefix("global:")
