"""A command's words: what stands for text that is not known yet, and telling flags from operands."""

from collections.abc import Sequence

# Private-use characters, so that they survive being parsed again inside `sh -c`.
UNKNOWN = "\ue000"
DOWNLOAD = "\ue001"  # whatever curl or wget prints
STREAM = "\ue002"  # starts a word that names a pipe, `<(...)`; the rest is what comes through it
BREAK = "\ue003"  # where one word ends and the next begins


def is_known(word: str) -> bool:
    return UNKNOWN not in word and DOWNLOAD not in word and STREAM not in word


def shown(word: str) -> str:
    return word.replace(UNKNOWN, "…").replace(DOWNLOAD, "<download>").replace(STREAM, "").replace(BREAK, " ")


def program(word: str) -> str:
    return word.rpartition("/")[2].lower().removesuffix(".exe")


def is_flag(word: str) -> bool:
    return word.startswith("-") and len(word) > 1


def is_assignment(word: str) -> bool:
    return "=" in word and word.partition("=")[0].isidentifier()


def split(words: Sequence[str], valued: str = "", *, stop: bool = False) -> tuple[dict[str, str], list[str]]:
    """Flags with their values, and operands, as getopt reads them.

    `valued` lists the flags that take a value. With `stop`, flags end at the first operand.
    """
    flags: dict[str, str] = {}
    operands: list[str] = []
    takes_value, rest = valued.split(), iter(words)
    for word in rest:
        if word == "--" or not is_flag(word):
            operands += [word] * (word != "--")
            if stop or word == "--":
                operands += rest
        elif word.startswith("--"):
            name, sign, value = word.partition("=")
            flags[name] = next(rest, "") if name in takes_value and not sign else value
        else:
            for index, letter in enumerate(word[1:], 2):
                if f"-{letter}" in takes_value:
                    flags[f"-{letter}"] = word[index:] or next(rest, "")
                    break
                flags[f"-{letter}"] = ""
    return flags, operands


def value_of(flags: dict[str, str], names: str) -> str | None:
    return next((flags[name] for name in names.split() if name in flags), None)


def has(flags: dict[str, str], names: str) -> bool:
    return value_of(flags, names) is not None


def git_parts(words: Sequence[str]) -> tuple[str, str, list[str]]:
    """The folder given with -C, the subcommand, and its arguments."""
    flags, rest = split(words, "-C -c --git-dir --work-tree --namespace --config-env", stop=True)
    return flags.get("-C", ""), "".join(rest[:1]), rest[1:]
