"""Following a command without the parser, for when that is broken, so that plain denials still hold.

It reads words, quotes, lists, pipes and redirections, and stops at the first thing that needs more.
"""

import os
import re
import shlex

from memory_bank.capture import chains
from memory_bank.guard import powershell
from memory_bank.guard.acts import Act
from memory_bank.guard.arguments import UNKNOWN
from memory_bank.guard.effects import Effects
from memory_bank.guard.targets import FileUse


def analyse(command: str, folder: str) -> list[Act]:
    """What the plain start of a command would do."""
    reader = _Reader(folder)
    reader.script(command, "")
    return reader.acts


class _Reader(Effects):
    def script(self, text: str, stdin: str) -> str:
        words: list[str] = []
        redirect = ""  # one that still waits for its file
        with self.nested(len(text) + 100):
            for kind, token in chains.tokens(text.replace("\n", f" {chains.NEWLINE} ")):
                if token == "(" and len(words) == 1:  # a function is defined, and not run
                    return ""
                if token in ("(", ")") or token.startswith("<<") or (kind == "word" and _literal(token) is None):
                    return self.run([*words, UNKNOWN], stdin)
                if kind == "operator":
                    output = self.run(words, stdin)
                    words, stdin = [], output if token == "|" else ""
                elif kind == "redirect":
                    redirect = token if chains.takes_file(token) else ""
                elif kind == "word":
                    words += self._argument(_literal(token) or "", redirect)
                    redirect = ""
            return self.run(words, stdin)

    def windows_script(self, name: str, words: list[str]) -> str:
        return powershell.follow(self, name, words, _Reader)

    def _argument(self, word: str, redirect: str) -> list[str]:
        """Return the word, unless it is the file of a redirection."""
        if not redirect:
            return [word]
        if "<" in redirect:
            self.touch(FileUse("read", word))
        else:
            self.touch(FileUse("append" if ">>" in redirect else "replace", word), is_implied=False)
        return []


def _literal(token: str) -> str | None:
    """Return a word without its quotes, or None if the shell would expand more than a `~` in it."""
    if re.search(r"[$`{}]", re.sub(r"'[^']*'|\\.", "", token)):
        return None
    try:
        word = "".join(shlex.split(token)).replace(f" {chains.NEWLINE} ", "\n")
        return os.path.expanduser(word) if token.startswith("~") else word
    except ValueError:  # a quote is left open
        return None
