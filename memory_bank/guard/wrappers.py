"""Reading the arguments of programs that run other commands: `sudo` and its like, shells, and `find`."""

from collections.abc import Sequence
from itertools import dropwhile, pairwise, takewhile
from typing import NamedTuple

from memory_bank.guard.arguments import Flags, first, has, is_assignment, is_flag, split, value_of
from memory_bank.guard.wrapper_table import COMMAND_AFTER, WRAPPERS, Wrapper

_FIND_UNSELECTIVE = ("-delete", "-depth", "-xdev", "-mindepth", "-maxdepth", "-type", "-print", "-print0")
_FIND_BY_NAME = ("-name", "-iname", "-path", "-ipath")
_FIND_RUNS = ("-exec", "-execdir", "-ok", "-okdir")


class Wrapped(NamedTuple):
    """What a wrapper runs: `words`, or `script` if a shell reads it first."""

    flags: Flags  # the wrapper's own
    words: list[str]
    script: str = ""
    folder: str = ""


class Find(NamedTuple):
    roots: list[str]
    takes_all: bool  # no test narrows it down
    commands: list[list[str]]
    is_shallow: bool  # it reaches the files in its roots, and nothing in their folders


def unwrap(name: str, words: Sequence[str]) -> Wrapped:
    """Nothing is run if this is no wrapper."""
    if name in COMMAND_AFTER:
        return Wrapped({}, list(dropwhile(lambda word: word not in COMMAND_AFTER[name], words))[1:])
    for key in sorted((key for key in WRAPPERS if key.partition(" ")[0] == name), key=len, reverse=True):
        rest = _without_subcommands(key.split()[1:], words, WRAPPERS[key])
        if rest is not None:
            return _wrapped(name, WRAPPERS[key], rest)
    return Wrapped({}, [])


def _valued(wrapper: Wrapper) -> str:
    return f"{wrapper.valued} {wrapper.chdir} {wrapper.script}"


def _without_subcommands(subcommands: list[str], words: Sequence[str], wrapper: Wrapper) -> list[str] | None:
    """None if they are not there. Flags may stand before them: `pnpm -C web exec`."""
    if not subcommands:
        return list(words)
    _, operands = split(words, _valued(wrapper), stop=True)
    if operands[: len(subcommands)] != subcommands:
        return None
    return [*words[: len(words) - len(operands)], *operands[len(subcommands) :]]


def _wrapped(name: str, wrapper: Wrapper, words: list[str]) -> Wrapped:
    flags, command = _own_and_command(wrapper, words)
    if has(flags, f"{wrapper.idle} --help"):
        return Wrapped(flags, [])
    if name == "uv" and first(command) == "-":  # a script on stdin
        command = ["python", *command]
    if wrapper.program:
        command = [wrapper.program, *command]
    command = list(dropwhile(_sets_environment, command))

    folder = value_of(flags, wrapper.chdir) or ""
    script = value_of(flags, wrapper.script)
    if script:
        return Wrapped(flags, [], " ".join([script, *command]), folder)
    if wrapper.joins and not has(flags, "-x --exec"):
        return Wrapped(flags, [], " ".join(command), folder)
    return Wrapped(flags, command, "", folder)


def _own_and_command(wrapper: Wrapper, words: list[str]) -> tuple[Flags, list[str]]:
    if wrapper.dashes and "--" in words:
        end = words.index("--")
        flags, _ = split(words[:end], _valued(wrapper))
        return flags, words[end + 1 :]

    flags, command = split(words, _valued(wrapper), stop=True)
    command = command[wrapper.operands :]
    if wrapper.operands and first(command) == "--":
        return flags, command[1:]
    if wrapper.dashes and wrapper.script:  # `mise exec node@22 -c 'make'`
        all_flags, _ = split(words, _valued(wrapper))
        if has(all_flags, wrapper.script):
            return all_flags, []
    return flags, command


def _sets_environment(word: str) -> bool:
    return word == "-" or is_assignment(word)


def shell_script(words: Sequence[str], stdin: str) -> tuple[str, list[str]]:
    """The text that a shell runs, and its `$0`, `$1` and so on. A script in a file has no text, and is `$0`."""
    flags, rest = split([_plus_as_dash(word) for word in words], "-o -O --rcfile", stop=True)
    if has(flags, "-n --version --help"):
        return "", []
    if "-c" in flags:
        return first(rest), rest[1:]
    if "-s" in flags or not rest or rest[0] in ("-", "/dev/stdin"):
        return stdin, []
    return "", rest


def _plus_as_dash(word: str) -> str:
    """To a shell, `+x` is a flag as `-x` is."""
    if word.startswith("+"):
        return "-" + word[1:]
    return word


def parse_find(words: Sequence[str]) -> Find:
    words = [word for word in words if word not in ("-H", "-L", "-P")]
    roots = list(takewhile(_is_find_root, words))
    expression = words[len(roots) :]

    takes_all = True
    commands = []
    rest = iter(expression)
    for word in rest:
        if word in _FIND_RUNS:
            commands.append(list(takewhile(lambda each: each not in (";", "+"), rest)))
        elif word in _FIND_BY_NAME:
            takes_all &= next(rest, "") == "*"
        elif word in ("d", "l", "!") or (is_flag(word) and word not in _FIND_UNSELECTIVE):  # `-type f` hardly selects
            takes_all = False

    values = dict(pairwise(expression))
    leaves_folders = values.get("-type") == "f" or "-delete" in expression  # -delete takes only empty ones
    return Find(roots or ["."], takes_all, commands, values.get("-maxdepth") == "1" and leaves_folders)


def _is_find_root(word: str) -> bool:
    return not is_flag(word) and word not in ("(", "!")
