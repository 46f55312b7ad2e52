"""Whether an interpreter such as `node` or `python` would run a download, as against reading it as data."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from memory_bank.guard.arguments import DOWNLOAD, STREAM, first, has, split, value_of


class _Interpreter(NamedTuple):
    """Each text lists flags, with blanks between them."""

    code: str = ""  # give the program's text
    valued: str = ""  # take some other value
    idle: str = ""  # the program comes from elsewhere, or is only checked


_NODE = _Interpreter("-e -p --eval --print", "-r --require --import --loader --input-type", "-c --check -v --test")
_PYTHON = _Interpreter("-c", "-m -W -X", "-m -V")
_POWERSHELL = _Interpreter("--c --command --f --file", "--executionpolicy")
_INTERPRETERS = {
    **dict.fromkeys(("python", "pypy", "py", "ipython"), _PYTHON),
    **dict.fromkeys(("node", "nodejs", "tsx", "ts-node", "zx"), _NODE),
    **dict.fromkeys(("deno", "bun"), _Interpreter("-e -p --eval --print", "--ext --config")),
    **dict.fromkeys(("ruby", "jruby", "irb"), _Interpreter("-e", "-r -I -C -E", "-c -v")),
    **dict.fromkeys(("lua", "luajit"), _Interpreter("-e", "-l", "-v")),
    **dict.fromkeys(("r", "rscript", "osascript", "swift", "groovy", "guile", "racket"), _Interpreter("-e", "-l")),
    **dict.fromkeys(("pwsh", "powershell"), _POWERSHELL),
    **dict.fromkeys(("tclsh", "nu", "elvish", "xonsh"), _Interpreter("-c")),
    "perl": _Interpreter("-e -E", "-I -M -m -F", "-c -v -V"),
    "php": _Interpreter("-r -R", "-d -c -f -F", "-l -v -f -F"),
    "julia": _Interpreter("-e -E --eval --print", "-t --threads", "-v"),
}
_STDIN_NAMES = ("-", "/dev/stdin", "/dev/fd/0")
_EVALUATES_STDIN = r"""
    (?<! [.\w] ) (?: exec | eval ) [\s(]*+                          # exec(
    (?: sys\.stdin | \$stdin | STDIN | ARGF | open\(0\)             # sys.stdin.read())
      | (?: require\( [\w:'"]++ \) | fs ) \.readFileSync\( (?: 0 | ./dev/stdin )
    )
"""


def runs_download(name: str, words: Sequence[str], stdin: str) -> bool:
    """A download that is only a part of the program's text is taken for data, as in `json.loads('$(curl …)')`."""
    name = name.rstrip("0123456789.")  # python3.12
    if name not in _INTERPRETERS:
        return False
    return _program_text(name, words, stdin).strip() == DOWNLOAD


def _program_text(name: str, words: Sequence[str], stdin: str) -> str:
    """Empty if it is in a file."""
    interpreter = _INTERPRETERS[name]
    words = _as_getopt(name, words)
    flags, operands = split(words, f"{interpreter.code} {interpreter.valued}", stop=True)
    if has(flags, f"{interpreter.idle} -h --help --version"):
        return ""

    code = value_of(flags, interpreter.code)
    if code and code not in _STDIN_NAMES:
        return stdin if re.search(_EVALUATES_STDIN, code, re.VERBOSE) else code
    script = first(operands, "-")
    if script in _STDIN_NAMES:
        return stdin
    if script.startswith(STREAM):
        return script.removeprefix(STREAM)
    return ""


def _as_getopt(name: str, words: Sequence[str]) -> Sequence[str]:
    """The arguments of those that are called in a way of their own, as the others would take them."""
    if name in ("deno", "bun") and first(words) == "run":
        return words[1:]
    if name == "deno" and first(words) == "eval":
        return ["-e", *words[1:]]
    if name == "php" and "--" in words:  # what follows is the program's, and names no script
        return words[: words.index("--")]
    if name in ("pwsh", "powershell"):  # its flags are words after one dash
        return [re.sub(r"^-(?=\w)", "--", word.lower()) for word in words]
    return words
