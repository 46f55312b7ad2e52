"""What a simple command does: the commands that it starts, the files that it touches and the hosts that it calls."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from memory_bank import places
from memory_bank.guard import arguments, matching, programs, syntax
from memory_bank.guard.acts import Act
from memory_bank.guard.arguments import BREAK, DOWNLOAD, STREAM, UNKNOWN, is_known, split, value_of
from memory_bank.guard.tokens import glob

_MAX_MATCHES = 500
_WILDCARDS = frozenset("*?[")
# These reach us as a command's first word where the grammar has misread a line.
_KEYWORDS = ("!", "{", "if", "then", "elif", "else", "do", "while", "until")
_GIT_ANSWERS = {"branch --show-current": "HEAD", "rev-parse --abbrev-ref HEAD": "HEAD"}
_NO_FILES = ("", "-", "/dev/null", "/dev/stdout", "/dev/stderr", "/dev/stdin", "/dev/tty")


class Effects(ABC):
    def __init__(self, folder: str) -> None:
        self.acts: list[Act] = []
        self.folder = folder or UNKNOWN
        self.variables: dict[str, str] = {}
        self._earlier_folder = UNKNOWN

    @abstractmethod
    def script(self, text: str, stdin: str) -> str:
        """Follow shell text, and return what it prints."""

    @abstractmethod
    def nested(self, size: int = 0) -> AbstractContextManager[None]:
        """Count a level, and `size` characters of work, against the limits."""

    @contextmanager
    def subshell(self, is_one: bool = True) -> Iterator[None]:
        folder = self.folder
        yield
        if is_one:
            self.folder = folder

    def run(self, words: list[str], stdin: str) -> str:
        start = next((at for at, word in enumerate(words) if not _is_preamble(word)), len(words))
        if not (words := words[start:]):
            return ""
        name, rest = arguments.program(words[0]), words[1:]
        self.acts.append(Act("Shell", tuple(words), how="download" * (DOWNLOAD in name), folder=self.folder))
        with self.nested(sum(map(len, words)) + len(stdin)):
            for use, path in programs.file_uses(name, rest, self.folder):
                self.touch(use, path)
            if name in programs.DOWNLOADERS:
                hosts = map(matching.host_of, programs.urls(name, rest))
                self.acts += [Act("WebFetch", (host,), is_implied=True) for host in hosts]
                return DOWNLOAD
            output = self._start(name, rest, stdin)
        return self._printed(name, rest, stdin) if output is None else output

    def _start(self, name: str, rest: list[str], stdin: str) -> str | None:
        """Follow a program that runs other commands. None if it is no such program."""
        if name == "eval":
            return self.script(" ".join(rest), stdin)
        if name in ("source", "."):
            return self._script_file("".join(rest[:1]), stdin)
        if name == "trap":
            return self.script("".join(split(rest)[1][:1]), "")
        with self.subshell(name not in ("command", "builtin", "time")):
            if name in programs.SHELLS:
                text, given = programs.shell_script(rest, stdin)
                if given and not text:
                    return self._script_file(given[0], stdin)
                self.variables |= {str(number): word for number, word in enumerate(given)}
                self.variables["@"] = BREAK.join(given[1:]) or UNKNOWN
                return self.script(text, "" if text is stdin else stdin)
            if name in ("su", "flock") and (text := value_of(split(rest, "-c --command")[0], "-c --command") or ""):
                return self.script(text, stdin)
            if name == "find":
                return self._find(rest)
            return self._wrapped(name, rest, stdin)

    def _script_file(self, path: str, stdin: str) -> str:
        piped = path[1:] if path.startswith(STREAM) else stdin if path == "/dev/stdin" else ""
        return self.script(piped, "") if piped else UNKNOWN

    def _find(self, rest: list[str]) -> str:
        roots, takes_all, commands = programs.find_parts(rest)
        found = roots if takes_all else [UNKNOWN]
        for command in commands:
            for root in found:
                self.run([word.replace("{}", root) for word in command], "")
        return "\n".join(found)

    def _wrapped(self, name: str, rest: list[str], stdin: str) -> str | None:
        flags, inner = programs.unwrap(name, rest)
        if name in ("env", "sudo") and (folder := value_of(flags, "-C --chdir" if name == "env" else "-D --chdir")):
            self.folder = self._absolute(folder)
        if name == "env" and (text := value_of(flags, "-S --split-string")):
            return self.script(" ".join([text, *inner]), stdin)
        if name == "watch" and not arguments.has(flags, "-x --exec"):
            return self.script(" ".join(inner), stdin)
        if not inner:
            return (
                self.script(stdin, "") if name == "su" or (name == "sudo" and arguments.has(flags, "-s -i")) else None
            )
        if name != "xargs":
            return self.run(inner, stdin)
        items = stdin.split() or [UNKNOWN]
        if (mark := value_of(flags, "-I -J -i --replace")) is None:
            return self.run(inner + items, "")
        return "".join([self.run([word.replace(mark or "{}", item) for word in inner], "") for item in items])

    def _printed(self, name: str, rest: list[str], stdin: str) -> str:
        operands = split(rest, stop=True)[1]
        if name in ("cd", "pushd", "popd"):
            target = self._earlier_folder if name == "popd" or rest == ["-"] else (operands or [places.home()])[0]
            self._earlier_folder, self.folder = self.folder, self._absolute(target)
            return ""
        if name == "read":
            self.variables |= dict.fromkeys(operands, UNKNOWN)
        if name == "echo":
            return (syntax.decode_escapes if rest[:1] == ["-e"] else str)(" ".join(operands)) + "\n"
        if name == "printf" and operands:
            pattern = syntax.decode_escapes(operands[0]).replace("\0", "\n")
            return "".join(pattern.replace("%s", operand, 1) for operand in operands[1:] or [""])
        if name == "pwd" or (name == "git" and rest == ["rev-parse", "--show-toplevel"]):
            return self.folder if name == "pwd" or os.path.exists(f"{self.folder}/.git") else UNKNOWN
        if name == "git":
            return _GIT_ANSWERS.get(" ".join(rest), UNKNOWN)
        if name in ("which", "command"):
            return "".join(operands[:1])
        if name == "tee" or (name == "cat" and operands in ([], ["-"])):
            return stdin
        # A download is still one after gunzip or sed.
        return DOWNLOAD if DOWNLOAD in stdin or any(DOWNLOAD in word for word in rest) else UNKNOWN

    def _absolute(self, path: str) -> str:
        return os.path.normpath(whole) if is_known(whole := os.path.join(self.folder, path)) else UNKNOWN

    def touch(self, use: str, path: str, *, is_implied: bool = True) -> None:
        """Note a use of a file, in the words of `programs.file_uses`."""
        if path in _NO_FILES or path.startswith(STREAM):
            return
        kind, whole = "Read" if use == "read" else "Write", os.path.join(self.folder, path)
        how, with_contents = use.removesuffix("-all"), use in ("remove-all", "move")
        if not is_known(whole) or len(whole) > 4096:
            self.acts.append(Act("", (f"a file that cannot be known: {path}",), is_implied=is_implied))
            return
        for each in dict.fromkeys([whole, *_matches(whole)]):
            with self.nested(len(each) + 200):
                spellings = matching.spellings(each, follow=how not in ("remove", "move"))
            self.acts.append(Act(kind, spellings, how=how, is_implied=is_implied, with_contents=with_contents))


def _is_preamble(word: str) -> bool:
    return not word or word in _KEYWORDS or arguments.is_assignment(word)


def _matches(pattern: str) -> list[str]:
    """What the shell would expand a pattern to. The glob module is too slow to import, and has no bound."""
    if _WILDCARDS.isdisjoint(pattern):
        return []
    found = [os.sep]
    for part in pattern.split("/"):
        if not _WILDCARDS.isdisjoint(part):
            paths = (os.path.join(folder, name) for folder in found for name in _names(folder) if _fits(part, name))
            found = [path for path, _ in zip(paths, range(_MAX_MATCHES), strict=False)]
        else:
            found = [os.path.join(folder, part) for folder in found]
    return [path for path in found if os.path.lexists(path)]


def _fits(part: str, name: str) -> bool:
    if "[" in part:
        from fnmatch import fnmatchcase

        return fnmatchcase(name, part.replace("[^", "[!")) and name.startswith(".") == part.startswith(".")
    return glob(part, name) and name.startswith(".") == part.startswith(".")


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
