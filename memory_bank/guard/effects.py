"""What a simple command does: the commands that it starts, the files and hosts that it touches, and what it prints."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import dropwhile

from memory_bank import places
from memory_bank.errors import MemoryBankError
from memory_bank.guard import matching, programs, targets, wrappers
from memory_bank.guard.matching import Act, How
from memory_bank.guard.programs import (
    BREAK,
    DOWNLOAD,
    STREAM,
    UNKNOWN,
    Flags,
    first,
    flag_value,
    has_flag,
    is_known,
    split_flags,
)
from memory_bank.guard.targets import FileUse

MAX_COMMAND_BYTES = 256 * 1024
MAX_DEPTH = 100
_MAX_EXPANDED = 16 * MAX_COMMAND_BYTES
_MAX_PATH_CHARS = 4096
# These reach us as a command's first word where the grammar has misread a line.
_KEYWORDS = ("!", "{", "if", "then", "elif", "else", "do", "while", "until")
_NO_FILES = ("", "-", "/dev/null", "/dev/stdout", "/dev/stderr", "/dev/stdin", "/dev/tty")

_GIT_ANSWERS = {"branch --show-current": "HEAD", "rev-parse --abbrev-ref HEAD": "HEAD"}


def refuse_oversized(command: str) -> None:
    if len(command.encode(errors="replace")) > MAX_COMMAND_BYTES:
        raise MemoryBankError(f"it is over the limit of {MAX_COMMAND_BYTES // 1024} KiB")


class SimulatedShell(ABC):
    """The state of a simulated shell, and the acts found so far. Nothing is really run.

    Each step takes what a command would get on stdin, and returns what it would print, as far as that is known.
    """

    wildcards_take_any_name = False  # in any letter case, and with a leading dot too

    def __init__(self, folder: str) -> None:
        self.acts: list[Act] = []
        self.folder = folder or UNKNOWN
        self.variables: dict[str, str] = {}
        self._earlier_folder = UNKNOWN
        self._pushed: tuple[str, ...] = ()
        self._depth = 0
        self._work_done = 0

    @abstractmethod
    def script(self, text: str, stdin: str) -> str:
        """Follow shell text, and return what it prints."""

    @abstractmethod
    def windows_script(self, name: str, words: list[str]) -> str:
        """Follow what `pwsh`, `powershell` or `cmd` is given, and return what it prints."""

    @contextmanager
    def nested(self, size: int = 0) -> Iterator[None]:
        """Count a level, and `size` characters of work, against the limits."""
        self._depth += 1
        self._work_done += size
        if self._depth > MAX_DEPTH:
            raise MemoryBankError(f"it is nested more than {MAX_DEPTH} deep")
        if self._work_done > _MAX_EXPANDED:
            raise MemoryBankError("it expands too far")
        yield
        self._depth -= 1

    @contextmanager
    def subshell(self) -> Iterator[None]:
        """Undo any change of folder at the end of this block."""
        saved = self.folder, self._earlier_folder, self._pushed
        yield
        self.folder, self._earlier_folder, self._pushed = saved

    @contextmanager
    def guessing(self) -> Iterator[None]:
        """Mark the acts found in this block as guesses."""
        start = len(self.acts)
        yield
        for act in self.acts[start:]:
            act.is_guess = act.is_implied = True

    @contextmanager
    def handed_to(self, inner: "SimulatedShell") -> Iterator[None]:
        """Let a shell of another language add to these acts, within the same limits."""
        inner.acts = self.acts
        inner._depth, inner._work_done = self._depth, self._work_done
        yield
        self._work_done = inner._work_done

    def run(self, words: list[str], stdin: str) -> str:
        """Follow one simple command."""
        words = list(dropwhile(_is_preamble, words))
        if not words:
            return ""
        name = programs.program_name(words[0])
        rest = words[1:]
        how: How = "download" if _runs_download(name, rest, stdin) else ""
        self.acts.append(Act("Shell", tuple(words), how=how, folder=self.folder))
        if name == "git" and "checkout" in rest:
            self._spell_out_checkout(rest)
        return self.follow(name, rest, stdin)

    def follow(self, name: str, rest: list[str], stdin: str) -> str:
        """Follow what a program does with its arguments."""
        with self.nested(len(name) + sum(map(len, rest)) + len(stdin)):
            for use in targets.file_uses(name, rest, self.folder):
                self.note_file_use(use)
            if name in programs.MIRRORS:
                self._mirror(name, rest)
            if name in programs.DOWNLOADERS:
                for url in targets.downloaded_urls(name, rest):
                    self.acts.append(Act("WebFetch", (matching.host_of(url),), is_implied=True))
                return DOWNLOAD
            output = self._run_inner(name, rest, stdin)
        if output is None:
            return self._run_plain(name, rest, stdin)
        return output

    def note_redirect(self, operator: str, path: str) -> None:
        """Note the use of a file by `<`, `>` or `>>`. Allowing a command does not allow where its output goes."""
        if "<" in operator:
            self.note_file_use(FileUse("read", path))
        else:
            self.note_file_use(FileUse("append" if ">>" in operator else "replace", path), is_implied=False)

    def note_file_use(self, use: FileUse, *, is_implied: bool = True) -> None:
        """Note a use of a file, and of each file that its wildcards match."""
        if use.path in _NO_FILES or use.path.startswith(STREAM):
            return
        path = os.path.join(self.folder, _with_drive(use.path))
        if not is_known(path) or len(path) > _MAX_PATH_CHARS:
            self.acts.append(Act("", (f"a file that cannot be known: {use.path}",), is_implied=is_implied))
            return

        for each in dict.fromkeys([path, *targets.expand_wildcards(path, any_name=self.wildcards_take_any_name)]):
            with self.nested(len(each) + 200):
                self.acts.append(
                    matching.file_act(use.how, each, with_contents=use.with_contents, is_implied=is_implied)
                )

    def _mirror(self, name: str, rest: list[str]) -> None:
        """Note the folders that `rsync --delete` empties. What its filters spare is not worked out, but asked."""
        paths, is_filtered = targets.emptied_by_mirror(name, rest)
        with self.guessing() if is_filtered else nullcontext():
            for path in paths:
                self.note_file_use(FileUse("remove", path, with_contents=True))

    def _spell_out_checkout(self, rest: list[str]) -> None:
        """Note `git checkout a.py` as `git checkout -- a.py` too, which a rule can tell from a change of branch."""
        paths = targets.paths_checked_out(rest, self.folder)
        if paths:
            self.acts.append(Act("Shell", ("git", "checkout", "--", *paths), folder=self.folder, is_implied=True))

    def _run_inner(self, name: str, rest: list[str], stdin: str) -> str | None:
        """Follow what a program runs in its turn. None if it runs nothing."""
        if name == "eval":
            return self.script(" ".join(rest), stdin)
        if name in ("source", "."):
            return self._script_file(first(rest), stdin)
        if name == "trap":
            _, operands = split_flags(rest)
            return self.script(first(operands), "")
        if name in ("command", "builtin", "time"):  # these run it in the same shell
            return self._wrapper(name, rest, stdin)
        if name in programs.WINDOWS_SHELLS:
            return self.windows_script(name, rest)
        with self.subshell():
            if name in programs.SHELLS:
                return self._shell(rest, stdin)
            if name == "find":
                return self._find(rest)
            return self._wrapper(name, rest, stdin)

    def _shell(self, rest: list[str], stdin: str) -> str:
        text, parameters = wrappers.shell_script(rest, stdin)
        if parameters and not text:
            return self._script_file(parameters[0], stdin)
        for number, word in enumerate(parameters):
            self.variables[str(number)] = word
        self.variables["@"] = BREAK.join(parameters[1:]) or UNKNOWN
        if text is stdin:  # the shell has used it up, and leaves its commands none
            return self.script(text, "")
        return self.script(text, stdin)

    def _script_file(self, path: str, stdin: str) -> str:
        """Follow a script that is given as a file. Its text is known only if it comes through a pipe."""
        text = ""
        if path.startswith(STREAM):
            text = path.removeprefix(STREAM)
        elif path == "/dev/stdin":
            text = stdin
        if not text:
            return UNKNOWN
        return self.script(text, "")

    def _find(self, rest: list[str]) -> str:
        find = wrappers.parse_find(rest)
        found = find.roots if find.takes_all and not find.is_shallow else [UNKNOWN]
        for command in find.commands:
            for path in found:
                self.run([word.replace("{}", path) for word in command], "")
        return "\n".join(found)

    def _wrapper(self, name: str, rest: list[str], stdin: str) -> str | None:
        if name in ("su", "flock"):
            flags, _ = split_flags(rest, "-c --command")
            text = flag_value(flags, "-c --command")
            if text:
                return self.script(text, stdin)

        flags, inner, script, folder = wrappers.unwrap(name, rest)
        if folder:
            self.folder = self._absolute(folder)
        if script:
            return self.script(script, stdin)
        if inner and name == "xargs":
            return self._xargs(flags, inner, stdin)
        if inner:
            return self.run(inner, stdin)
        if name == "su" or (name == "sudo" and has_flag(flags, "-s -i")):  # a shell, which reads stdin
            return self.script(stdin, "")
        return None

    def _xargs(self, flags: Flags, command: list[str], stdin: str) -> str:
        items = stdin.split() or [UNKNOWN]
        placeholder = flag_value(flags, "-I -J -i --replace")
        if placeholder is None:
            return self.run(command + items, "")
        output = []
        for item in items:
            words = [word.replace(placeholder or "{}", item) for word in command]
            output.append(self.run(words, ""))
        return "".join(output)

    def _run_plain(self, name: str, rest: list[str], stdin: str) -> str:
        """Follow a program that runs no other. A few change the shell's state."""
        if name in ("cd", "pushd", "popd"):
            self._change_folder(name, rest)
            return ""
        if name == "read":
            _, variables = split_flags(rest, stop=True)
            self.variables.update(dict.fromkeys(variables, UNKNOWN))
        return _predict_output(name, rest, stdin, self.folder)

    def _change_folder(self, name: str, rest: list[str]) -> None:
        _, operands = split_flags(rest, stop=True)
        target = first(operands, places.home())
        if name == "pushd":
            self._pushed += (self.folder,)
        if name == "popd":
            target, self._pushed = first(self._pushed[-1:], self._earlier_folder), self._pushed[:-1]
        elif operands == ["-"]:
            target = self._earlier_folder
        self._earlier_folder = self.folder
        self.folder = self._absolute(target)

    def _absolute(self, path: str) -> str:
        path = os.path.join(self.folder, _with_drive(path))
        return os.path.normpath(path) if is_known(path) else path


def _with_drive(path: str) -> str:
    """Return `C:/work` for `/c/work` on Windows, where Git Bash writes it so."""
    if os.name == "nt" and path[:1] == "/" and path[1:2].isalpha() and path[2:3] in ("", "/"):
        return f"{path[1]}:/{path[3:]}"
    return path


def _is_preamble(word: str) -> bool:
    return not word or word in _KEYWORDS or programs.is_assignment(word)


def _runs_download(name: str, rest: list[str], stdin: str) -> bool:
    if DOWNLOAD in name:  # a shell has read it, and it stands where a command should
        return True
    if DOWNLOAD not in stdin and not any(DOWNLOAD in word for word in rest):
        return False
    return wrappers.interprets_download(name, rest, stdin)


def _predict_output(name: str, words: list[str], stdin: str, folder: str) -> str:
    _, operands = split_flags(words, stop=True)
    if name == "echo":
        return _echo_output(operands, with_escapes=first(words) == "-e")
    if name == "printf" and operands:
        return _printf_output(operands[0], operands[1:])
    if name == "pwd":
        return folder
    if name == "git":
        return _git_output(words, folder)
    if name in ("which", "command"):
        return first(operands)
    if name == "tee" or (name == "cat" and operands in ([], ["-"])):
        return stdin
    if DOWNLOAD in stdin or any(DOWNLOAD in word for word in words):  # still a download after gunzip or sed
        return DOWNLOAD
    return UNKNOWN


def _echo_output(operands: list[str], *, with_escapes: bool) -> str:
    line = " ".join(operands)
    if with_escapes:
        line = programs.decode_escapes(line)
    return line + "\n"


def _printf_output(template: str, values: list[str]) -> str:
    template = programs.decode_escapes(template).replace("\0", "\n")
    return "".join(template.replace("%s", value, 1) for value in values or [""])


def _git_output(words: list[str], folder: str) -> str:
    if words == ["rev-parse", "--show-toplevel"] and os.path.exists(f"{folder}/.git"):
        return folder
    return _GIT_ANSWERS.get(" ".join(words), UNKNOWN)
