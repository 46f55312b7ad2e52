"""Common programs by what they do with their arguments, and how to split a command into flags and operands."""

from collections.abc import Iterator, Sequence

SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "csh", "tcsh")
WINDOWS_SHELLS = ("pwsh", "powershell", "cmd")
DOWNLOADERS = ("curl", "wget")
_SEARCH_VALUED = "-e -f -A -B -C -m --regexp --file --max-count --context --after-context --before-context"
# Their first operand is a pattern or a script, unless a flag gives it. With each, the flags that take a value.
SCRIPTED = {
    **dict.fromkeys(("grep", "egrep", "fgrep"), f"{_SEARCH_VALUED} --include --exclude --exclude-dir"),
    "rg": f"{_SEARCH_VALUED} -g -t -T -M -r --glob --iglob --type --type-not --color --max-depth --replace --sort",
    "sed": "-e -f --expression --file",
    "awk": "-f -F -v",
    "jq": "-f",
}
VIEWERS = (
    *("cat", "tac", "less", "more", "head", "tail", "bat", "nl", "sort", "uniq", "cut", "diff", "strings"),
    *("base64", "xxd", "od", "hexdump", "source", "."),
)
GIT_VIEWERS = ("show", "cat-file")  # subcommands that print a stored file, as in `git show HEAD:a`
COPIERS = ("cp", "mv", "install", "rsync", "scp", "ln")
REMOVERS = ("rm", "unlink", "shred", "trash", "rimraf")
MIRRORS = ("rsync", "rclone")
OPERAND_WRITERS = ("tee", "sponge", "truncate", "touch")

READERS = frozenset((*SCRIPTED, *VIEWERS, *GIT_VIEWERS, *COPIERS, *DOWNLOADERS, "dd", "rtk"))  # `rtk read` is `cat`
DELETERS = frozenset((*REMOVERS, *MIRRORS, "find"))
WRITERS = frozenset((*DELETERS, *COPIERS, *OPERAND_WRITERS, *DOWNLOADERS, "sed", "perl", "dd"))

# Private-use characters, so that they survive being parsed again inside `sh -c`.
UNKNOWN = "\ue000"
DOWNLOAD = "\ue001"  # whatever curl or wget prints
STREAM = "\ue002"  # starts a word that names a pipe, `<(...)`; the rest is what comes through it
BREAK = "\ue003"  # where one word ends and the next begins

_LAUNCHERS = ("uv", "uvx", "pipx", "poetry", "pdm")
_MAX_PYTHON_OPTIONS = 32

Flags = dict[str, str]  # each flag with its value, which is "" if it takes none


def is_known(word: str) -> bool:
    return UNKNOWN not in word and DOWNLOAD not in word and STREAM not in word


def display_word(word: str) -> str:
    return word.replace(UNKNOWN, "…").replace(DOWNLOAD, "<download>").replace(STREAM, "").replace(BREAK, " ")


def decode_escapes(raw: str) -> str:
    """Read escapes as `$'...'` and printf's format do."""
    if "\\" not in raw:
        return raw
    return raw.encode("latin-1", "backslashreplace").decode("unicode_escape", "ignore")


def program_name(word: str) -> str:
    """Return the program that a command's first word names: `/usr/bin/Git.exe` is `git`, and `npm.cmd` is `npm`."""
    return word.replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe").removesuffix(".cmd")


def names_without_version(name: str) -> set[str]:
    """Return a program's name with and without its version: `pip3.12` is also `pip3` and `pip`."""
    bare = name.rstrip("0123456789.")
    return {name, bare + name.removeprefix(bare).partition(".")[0], bare.removesuffix("-")}


def module_command(words: Sequence[str]) -> Sequence[str]:
    """Return `pip list` for `python -m pip list`, and no words for a command that runs no Python module."""
    if names_without_version(program_name(words[0])).isdisjoint(("python", "pypy", "py")):
        return ()
    for end in range(2, min(len(words), _MAX_PYTHON_OPTIONS) + 1):
        flags, script = split_flags(words[1:end], "-m -c -W -X", stop=True)
        if script or "-c" in flags:
            break
        if flags.get("-m"):
            return [flags["-m"], *words[end:]]
    return ()


def is_flag(word: str) -> bool:
    return word.startswith("-") and len(word) > 1


def is_assignment(word: str) -> bool:
    return "=" in word and word.partition("=")[0].isidentifier()


def first(words: Sequence[str], default: str = "") -> str:
    return words[0] if words else default


def split_flags(words: Sequence[str], valued: str = "", *, stop: bool = False) -> tuple[Flags, list[str]]:
    """Return flags with their values, and operands, as getopt reads them.

    `valued` lists the flags that take a value. With `stop`, flags end at the first operand.
    """
    flags: Flags = {}
    operands: list[str] = []
    takes_value = valued.split()
    rest = iter(words)
    for word in rest:
        if word == "--":
            break
        if word.startswith("--"):
            flags.update(_long_flag(word, takes_value, rest))
        elif is_flag(word):
            flags.update(_short_flags(word, takes_value, rest))
        else:
            operands.append(word)
            if stop:
                break
    operands.extend(rest)
    return flags, operands


def _long_flag(word: str, takes_value: list[str], rest: Iterator[str]) -> Flags:
    """Read one long flag: `--force`, `--user=root` or `--user root`."""
    name, equals, value = word.partition("=")
    if name in takes_value and not equals:
        value = next(rest, "")
    return {name: value}


def _short_flags(word: str, takes_value: list[str], rest: Iterator[str]) -> Flags:
    """Read one cluster of short flags: `-rf`, `-uroot` or `-u root`."""
    flags = {}
    for end, letter in enumerate(word[1:], start=2):
        name = f"-{letter}"
        if name in takes_value:
            flags[name] = word[end:] or next(rest, "")
            break
        flags[name] = ""
    return flags


def flag_value(flags: Flags, names: str) -> str | None:
    """Return the value of the first of `names` that was given, as in `value_of(flags, "-o --output")`."""
    for name in names.split():
        if name in flags:
            return flags[name]
    return None


def has_flag(flags: Flags, names: str) -> bool:
    return flag_value(flags, names) is not None


def mb_arguments(words: Sequence[str]) -> Sequence[str]:
    """Return the command's arguments if it may be `mb`, however that is started, and otherwise none."""
    name = program_name(words[0])
    if name == "mb" or not is_known(name):
        return words[1:]
    if name.startswith("python") or name in _LAUNCHERS:
        for position, word in enumerate(words[1:], start=1):
            if "memory_bank" in word or program_name(word) == "mb":
                return words[position + 1 :]
    return ()


def split_git_command(words: Sequence[str]) -> tuple[str, str, list[str]]:
    """Return the folder given with -C, the subcommand, and its arguments."""
    flags, rest = split_flags(words, "-C -c --git-dir --work-tree --namespace --config-env", stop=True)
    return flags.get("-C", ""), first(rest), rest[1:]
