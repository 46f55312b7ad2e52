"""Reading the arguments of programs that run other commands: `sudo` and its like, shells, and `find`."""

from collections.abc import Sequence
from itertools import dropwhile, takewhile

from memory_bank.guard.arguments import Flags, first, has, is_assignment, is_flag, split
from memory_bank.hints import NamedTuple

# With each, the flags that take a value.
_WRAPPERS = {
    "sudo": "-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --chdir",
    "doas": "-u -C",
    "env": "-u -C -S -P --unset --chdir --split-string",
    "timeout": "-s -k --signal --kill-after",
    "xargs": "-I -J -n -P -L -d -E -s -a --max-args --max-procs --delimiter --arg-file",
    "nice": "-n --adjustment",
    "ionice": "-c -n --class --classdata",
    "stdbuf": "-i -o -e",
    "time": "-f -o --format --output",
    "exec": "-a",
    "flock": "-w -E --timeout",
    "watch": "-n --interval",
    "strace": "-o -e -p -s",
    "npx": "-p --package",
    "uvx": "--from --with -p --python",
    **dict.fromkeys(("taskset", "chrt", "command", "builtin", "nohup", "setsid"), ""),
    **dict.fromkeys(("busybox", "caffeinate", "unbuffer", "coproc"), ""),
}
_WITH_OWN_OPERAND = ("timeout", "flock", "taskset", "chrt")  # the 5 of `timeout 5 make`
# With each, the subcommand that runs a command.
_RUNNERS = {"uv": "run", "poetry": "run", "pipenv": "run", "pipx": "run", "bundle": "exec", "pnpm": "exec"}
_RUNNER_VALUED = "--with --project --directory -p --python --extra --group --spec"
_FIND_UNSELECTIVE = ("-delete", "-depth", "-xdev", "-mindepth", "-maxdepth", "-type", "-print", "-print0")
_FIND_RUNS = ("-exec", "-execdir", "-ok", "-okdir")


class Find(NamedTuple):
    roots: list[str]
    takes_all: bool  # no test narrows it down
    commands: list[list[str]]


def unwrap(name: str, words: Sequence[str]) -> tuple[Flags, list[str]]:
    """A wrapper's own flags and the command that it runs, which is empty if this is no wrapper."""
    if words and _RUNNERS.get(name) == words[0]:
        return split(words[1:], _RUNNER_VALUED, stop=True)
    if name not in _WRAPPERS:
        return {}, []

    flags, rest = split(words, _WRAPPERS[name], stop=True)
    if name == "command" and has(flags, "-v -V"):
        return flags, []
    if name in _WITH_OWN_OPERAND:
        rest = rest[1:]
    return flags, list(dropwhile(_sets_environment, rest))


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

    takes_all = "d" not in expression  # `-type d` and `-type l` select, `-type f` hardly
    commands = []
    rest = iter(expression)
    for word in rest:
        if word in _FIND_RUNS:
            commands.append(list(takewhile(lambda each: each not in (";", "+"), rest)))
        elif word == "l" or (is_flag(word) and word not in _FIND_UNSELECTIVE):
            takes_all = False
    return Find(roots or ["."], takes_all, commands)


def _is_find_root(word: str) -> bool:
    return not is_flag(word) and word not in ("(", "!")
