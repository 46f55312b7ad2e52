"""Whether a `Shell(...)` pattern covers a simple command."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memory_bank.guard.arguments import is_flag, module_command, program, program_names
from memory_bank.text.globs import matches_token

_FLAG_SYNONYMS = {
    "rm": {"--recursive": "-r", "-R": "-r", "--force": "-f"},
    "git": {"--force": "-f", "--delete": "-d", "--worktree": "-W"},
    "chmod": {"--recursive": "-R"},
    "chown": {"--recursive": "-R"},
}
# Their flags are whole words after one dash, not clusters of letters.
_LONG_FLAG_PROGRAMS = ("find", "terraform", "tofu", "go", "java", "openssl", "ffmpeg", "gcc", "clang", "xcodebuild")
_CMDLET_VERBS = (
    *("add", "clear", "copy", "disable", "enable", "export", "format", "get", "import", "install", "invoke", "move"),
    *("new", "out", "publish", "remove", "rename", "restart", "select", "set", "start", "stop", "uninstall"),
)
_MAX_OPERAND_STARTS = 8


class Reading(NamedTuple):
    """One way to read a pattern. `git push:-f*` has the program `git`, then `["push"]`, then `-f*`."""

    program: str
    leading: list[str]
    rest: str | None  # a glob for all the other words; None if they are free


def covers(pattern: str, words: Sequence[str], *, widely: bool) -> bool:
    """Cursor's reading; and `widely`, also however the program is started and with its flags in any order or place."""
    if not widely:
        return any(_covers_exactly(reading, words) for reading in readings(pattern))
    if ":" not in pattern:
        pattern = pattern.removesuffix(" *")
    commands = filter(None, (words, module_command(words)))
    return any(_covers_widely(reading, command) for command in commands for reading in readings(pattern))


def readings(pattern: str) -> Iterator[Reading]:
    """A colon starts the glob for the rest. After the first word it may also be text: `npm run db:drop`."""
    command, colon, rest = pattern.partition(":")
    if colon:
        name, *leading = command.split()
        yield Reading(name, leading, " ".join(rest.split()))
        if not leading:
            return
    name, *leading = pattern.split()
    yield Reading(name, leading, None)


def _covers_exactly(reading: Reading, words: Sequence[str]) -> bool:
    return matches_token(reading.program, words[0]) and _matches_in_order(reading.leading, reading.rest, words[1:])


def _covers_widely(reading: Reading, words: Sequence[str]) -> bool:
    name = program(words[0])
    is_named = any(matches_token(program(reading.program), each) for each in program_names(name))
    if not is_named and not matches_token(reading.program, words[0]):
        return False
    given = words[1:]
    if _is_cmdlet(name):
        given = [word.lower() for word in given]
        reading = Reading(name, [word.lower() for word in reading.leading], reading.rest and reading.rest.lower())
    return _matches_in_order(reading.leading, reading.rest, given) or _matches_loosely(reading, name, given)


def _is_cmdlet(name: str) -> bool:
    """Its parameters are whole words, and letter case means nothing to it."""
    verb, dash, _ = name.partition("-")
    return bool(dash) and verb in _CMDLET_VERBS


def _matches_in_order(leading: Sequence[str], rest: str | None, given: Sequence[str]) -> bool:
    if len(given) < len(leading) or not all(map(matches_token, leading, given)):
        return False
    return rest is None or matches_token(rest, " ".join(given[len(leading) :]))


def _matches_loosely(reading: Reading, name: str, given: Sequence[str]) -> bool:
    """Whether the pattern's flags are all there, in any spelling or place, and its operands match in order."""
    rest = reading.rest
    wanted_words = reading.leading + (rest or "").split()
    wanted_flags = _normal_flags(name, wanted_words)
    if not wanted_flags and (wanted_words[-1:] == ["--"] or wanted_words[-2:] == ["--", "*"]):
        wanted_flags.add("--")  # it is all that tells `git checkout --` from any checkout
    given_flags = _normal_flags(name, given).union(filter(is_flag, given))
    for wanted in wanted_flags:
        if not any(matches_token(wanted, flag) for flag in given_flags):
            return False

    if rest is not None:
        if not wanted_flags and not rest.endswith("*"):  # Shell(git:push) is the bare command
            return False
        rest = _without_flags(rest)
    leading = [word for word in reading.leading if not is_flag(word)]
    return any(_matches_in_order(leading, rest, operands) for operands in _operand_lists(given))


def _without_flags(rest: str) -> str:
    """A star on the last flag still leaves the end open: `push --force*` becomes `push*`."""
    words = rest.split()
    operands = " ".join(word for word in words if not is_flag(word))
    if rest.endswith("*") and is_flag(words[-1]):
        return operands + "*"
    return operands


def _normal_flags(name: str, words: Sequence[str]) -> set[str]:
    """The flags among a program's words, each in one spelling: `rm -R --force` has `-r` and `-f`."""
    if "--" in words:
        words = words[: words.index("--")]
    flags: set[str] = set()
    for word in filter(is_flag, words):
        letters = word[1:].rstrip("*")
        if letters.isalpha() and name not in _LONG_FLAG_PROGRAMS and not _is_cmdlet(name):
            flags.update(f"-{letter}" for letter in letters)
        else:
            flags.add(word)
            flags.add(word.partition("=")[0])
    synonyms = _FLAG_SYNONYMS.get(name, {})
    return {synonyms.get(flag, flag) for flag in flags}


def _operand_lists(words: Sequence[str]) -> Iterator[list[str]]:
    """What the operands may be. A word after a flag may be its value, as in `git -C app push`, or not."""
    possible = []
    certain = []
    leading_values = 0  # how many of the possible operands come before the first certain one
    previous = ""
    for word in words:
        if not is_flag(word):
            possible.append(word)
            may_be_value = is_flag(previous) and "=" not in previous
            if not may_be_value:
                certain.append(word)
            elif not certain:
                leading_values += 1
        previous = word

    for start in range(min(leading_values + 1, len(possible), _MAX_OPERAND_STARTS)):
        yield possible[start:]
    yield certain
