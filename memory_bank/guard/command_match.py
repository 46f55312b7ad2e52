"""Whether a `Shell(...)` pattern covers a simple command."""

from collections.abc import Iterator, Sequence

from memory_bank.guard.arguments import is_flag, program
from memory_bank.guard.tokens import glob

_SAME_FLAGS = {
    "rm": {"--recursive": "-r", "-R": "-r", "--force": "-f"},
    "git": {"--force": "-f", "--delete": "-d"},
    "chmod": {"--recursive": "-R"},
    "chown": {"--recursive": "-R"},
}
# Their flags are whole words after one dash, not clusters of letters.
_LONG_FLAGS = ("find", "terraform", "tofu", "go", "java", "openssl", "ffmpeg", "gcc", "clang", "xcodebuild")


def program_of(pattern: str) -> str:
    return program(pattern.split()[0].partition(":")[0])


def covers(pattern: str, words: Sequence[str], *, widely: bool) -> bool:
    """Cursor's reading; and `widely`, also by the program's base name and with the flags in any order or place."""
    for (wanted, *leading), rest in _readings(pattern.removesuffix(" *") if widely and ":" not in pattern else pattern):
        if not glob(wanted, words[0]) and not (widely and glob(program(wanted), program(words[0]))):
            continue
        if _fits(leading, rest, words[1:]) or (widely and _fits_loosely(program(words[0]), leading, rest, words[1:])):
            return True
    return False


def _readings(pattern: str) -> Iterator[tuple[list[str], str | None]]:
    """The words that a command starts with, and the glob for the rest. A later colon may be text: `npm run db:drop`."""
    command, colon, rest = pattern.partition(":")
    if colon:
        yield command.split(), " ".join(rest.split())
    if not colon or len(command.split()) > 1:
        yield pattern.split(), None


def _fits(leading: Sequence[str], rest: str | None, given: Sequence[str]) -> bool:
    starts_so = len(given) >= len(leading) and all(map(glob, leading, given))
    return starts_so and (rest is None or glob(rest, " ".join(given[len(leading) :])))


def _fits_loosely(name: str, leading: list[str], rest: str | None, given: Sequence[str]) -> bool:
    after = (rest or "").split()
    flags = _flags(name, [*leading, *after])
    present = _flags(name, given) | {word for word in given if is_flag(word)}
    if not all(any(glob(flag, each) for each in present) for flag in flags):
        return False
    if rest is not None:
        if not flags and not rest.endswith("*"):  # Shell(git:push) is the bare command
            return False
        is_open = rest.endswith("*") and is_flag(after[-1])
        rest = " ".join(word for word in after if not is_flag(word)) + "*" * is_open
    operands = [word for word in leading if not is_flag(word)]
    return any(_fits(operands, rest, candidate) for candidate in _operand_lists(given))


def _flags(name: str, words: Sequence[str]) -> set[str]:
    same, found = _SAME_FLAGS.get(name, {}), set()
    for word in filter(is_flag, words[: words.index("--")] if "--" in words else words):
        letters = word[1:].rstrip("*")
        if letters.isalpha() and name not in _LONG_FLAGS:
            found |= {same.get(f"-{letter}", f"-{letter}") for letter in letters}
        else:
            found |= {same.get(word, word), same.get(bare := word.partition("=")[0], bare)}
    return found


def _operand_lists(words: Sequence[str]) -> Iterator[list[str]]:
    """A word after a flag may be its value, as in `git -C app push`, or not; both are tried."""
    marked = [
        (word, is_flag(before) and "=" not in before)
        for before, word in zip(["", *words], words, strict=False)
        if not is_flag(word)
    ]
    for start, (_, may_be_value) in enumerate(marked[:8]):
        yield [word for word, _ in marked[start:]]
        if not may_be_value:
            break
    yield [word for word, may_be_value in marked if not may_be_value]
