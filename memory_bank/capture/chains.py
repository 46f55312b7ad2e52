"""A recorded command line, split into the simple commands that it chains, each with its folder.

This reads everyday shell well enough to say what was run. The guard has a real parser, and uses this only when that
is broken.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence

from memory_bank.events import Value

NEWLINE = "⏎"  # a record keeps each command on one line

# Example: `cd api && (npm test -- "a b" 2>&1 | tail)` gives cd, api, &&, (, npm, test, --, "a b", 2>&1, |, tail, ).
_TOKEN = r"""(?x)
    (?P<ignored>  \\\ ⏎ | \#[^⏎]* )
  | (?P<redirect> [\d&]?[<>]+ (?:&[\d-])? )
  | (?P<operator> && | \|[|&]? | [;&⏎()] )
  | (?P<word>     (?: '[^']*' | "(?:[^"\\]|\\.)*+" | \$\( (?:[^()]|\([^()]*\))*+ \) | \\. | [^\s;&|⏎()<>] )++ )
"""
_SHELL_SIGNS = frozenset("\\#<>&|;⏎()'\"")
_SAME_AS = {NEWLINE: ";", "|&": "|"}
_KEYWORDS = ("if", "then", "elif", "else", "fi", "while", "until", "do", "done", "{", "}", "!")


class Step(Value):
    """One simple command of a line."""

    def __init__(self, words: tuple[str, ...], folder: str, before: str, after: str, output_file: str = "") -> None:
        self.words = words  # with their quotes, and without redirections
        self.folder = folder  # relative to the project, unless it lies outside
        self.before = before  # the operator on each side: &&, ||, |, ; or &, or "" at an end of the line
        self.after = after
        self.output_file = output_file  # where its standard output is redirected to

    @property
    def text(self) -> str:
        return " ".join(self.words)


def split(command: str) -> list[Step]:
    """`cd` is no step: it shows in the folders of those that follow."""
    steps: list[Step] = []
    folders = ["."]  # one more for each open subshell
    for step in _simple_commands(command):
        if step.before == "(":
            folders.append(folders[-1])
        if step.words and step.words[0] in ("cd", "pushd"):
            folders[-1] = enter(folders[-1], step.words[-1])
        elif step.words:
            steps.append(step._replace(folder=folders[-1]))
        elif step.before == ")" and steps:
            steps[-1] = steps[-1]._replace(after=step.after)
        if step.after == ")" and len(folders) > 1:
            folders.pop()
    return steps


def _simple_commands(command: str) -> Iterator[Step]:
    """The stretches between operators, empty ones too."""
    words: list[str] = []
    before = ""
    output_file = ""
    redirect = ""  # one that still waits for its file
    for kind, token in tokens(command):
        if kind == "redirect":
            redirect = token if takes_file(token) else ""
        elif kind == "word" and redirect:
            if _redirects_output(redirect):
                output_file = token
            redirect = ""
        elif kind == "word" and (words or token not in _KEYWORDS):
            words.append(token)
        elif kind == "operator" and (words or token != NEWLINE):
            operator = _SAME_AS.get(token, token)
            yield Step(tuple(words), ".", before, operator, output_file)
            words = []
            before = operator
            output_file = ""
    yield Step(tuple(words), ".", before, "", output_file)


def takes_file(redirect: str) -> bool:
    """Return True if a file's name follows, as it does `2>` and `&>`, but not `2>&1`."""
    return "&" not in redirect[1:]


def _redirects_output(redirect: str) -> bool:
    return redirect.lstrip("1&").startswith(">")


def tokens(command: str) -> list[tuple[str | None, str]]:
    """Return each piece of a line with its kind: word, operator, redirect or ignored."""
    if _SHELL_SIGNS.isdisjoint(command):  # spares a hook compiling the pattern
        return [("word", word) for word in command.split()]
    return [(match.lastgroup, match[0]) for match in re.finditer(_TOKEN, command)]


def enter(folder: str, target: str) -> str:
    """Where `cd target` leads from a folder."""
    target = target.strip("\"'")
    if target == "cd":  # the last word of a `cd` with no argument
        return "~"
    if target == "-":
        return "."
    if target.startswith(("~", "$")):
        return target
    return posixpath.normpath(posixpath.join(folder, target))


def is_outside(path: str) -> bool:
    return path.startswith(("/", "~", "$", "../")) or path == ".."


def overlap(folder: str, other: str) -> bool:
    """Whether one folder is, or holds, the other."""
    if "." in (folder, other):
        return not is_outside(folder) and not is_outside(other)
    return f"{folder}/".startswith(f"{other}/") or f"{other}/".startswith(f"{folder}/")


def sets_exit_code(steps: Sequence[Step], position: int) -> bool:
    """Whether the line exits 0 only if this step does. Not so in `a | tail`, `a || true`, `a; b` or `a &`."""
    step = steps[position]
    if step.before == "||" or steps[-1].after == "&":
        return False
    if position == len(steps) - 1:
        return True
    has_pipefail = any("pipefail" in earlier.words for earlier in steps[:position])
    if step.after == "|" and not has_pipefail:
        return False
    return all(later.after in ("&&", "|") for later in steps[position:-1])
