"""Following a command without the parser, for when that is broken, so that plain denials still hold.

It reads words, quotes, lists, pipes and redirections, and stops at the first thing that needs more.
"""

import os
import re

from memory_bank.guard.acts import Act
from memory_bank.guard.arguments import UNKNOWN
from memory_bank.guard.effects import Effects
from memory_bank.guard.targets import FileUse

_PIECE = re.compile(
    r"""
    (?P<blank> [ \t\r]++ | \\\n | \#[^\n]*+ | \d?>&\d )                     # 2>&1 touches no file
    | (?P<redirect> [\d&]?>>? (?![>&|(]) | < (?![<&>(]) )                   # > log
    | (?P<end> && | \|\|? | [;&\n] )                                        # a && b
    | (?P<word> (?: [^\s'"\\$`(){}<>;&|] | '[^']*+' | "[^"\\$`]*+" | \\. )++ )  # a'b c'
    """,
    re.VERBOSE,
)
_QUOTED = re.compile(r""" '([^']*)' | "([^"]*)" | \\(.) """, re.VERBOSE)


def analyse(command: str, folder: str) -> list[Act]:
    """What the plain start of a command would do."""
    reader = _Reader(folder)
    reader.script(command, "")
    return reader.acts


class _Reader(Effects):
    def script(self, text: str, stdin: str) -> str:
        output = ""
        with self.nested(len(text) + 100):
            for pieces, ending in _commands(text):
                output = self._command(pieces, stdin)
                stdin = output if ending == "|" else ""
        return output

    def _command(self, pieces: list[tuple[str, str]], stdin: str) -> str:
        words = []
        for redirect, word in pieces:
            if not redirect:
                words.append(word)
            elif redirect == "<":
                self.touch(FileUse("read", word))
            else:
                self.touch(FileUse("append" if ">>" in redirect else "replace", word), is_implied=False)
        return self.run(words, stdin)


def _commands(text: str) -> list[tuple[list[tuple[str, str]], str]]:
    """Each simple command, with the operator that ends it. A word comes with the redirection before it, if any."""
    commands = []
    pieces: list[tuple[str, str]] = []
    redirect = ""
    position = 0
    while piece := _PIECE.match(text, position):
        position = piece.end()
        if piece.lastgroup == "end":
            commands.append((pieces, piece[0]))
            pieces = []
        elif piece.lastgroup == "redirect":
            redirect = piece[0]
        elif piece.lastgroup == "word":
            pieces.append((redirect, _expanded(piece[0], follower=text[position : position + 1])))
            redirect = ""
    if position < len(text):
        pieces.append(("", UNKNOWN))
    return [*commands, (pieces, "")]


def _expanded(raw: str, *, follower: str) -> str:
    word = _QUOTED.sub(lambda quoted: quoted[1] or quoted[2] or quoted[3] or "", raw)
    if raw.startswith("~"):
        word = os.path.expanduser(word)
    if follower.strip() and follower not in "<>;&|":  # the word goes on, as in ~/$name
        return word + UNKNOWN
    return word
