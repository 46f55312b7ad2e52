"""Splits a recorded command line into simple commands, and says what each is for: a check, a look or an action.

This reads everyday shell well enough to say what was run. The guard has a real parser, and uses this only when that
is broken.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from memory_bank.events import Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    CheckKind = Literal["test", "lint", "types", "build", "check"]
    Role = CheckKind | Literal["look", "commit", "git", "memory", "action"]
else:
    CheckKind = Role = str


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

# "check" is for a task such as `make check`, which may be any of the others.
CHECKS: tuple[CheckKind, ...] = ("test", "lint", "types", "build", "check")


def _with_role(words: str, role: Role) -> dict[str, Role]:
    return dict.fromkeys(words.split(), role)


READERS = {
    **_with_role(
        "cat head tail less more grep egrep rg ag ls tree find fd which type file stat wc diff cmp du df", "look"
    ),
    **_with_role("sed awk sort uniq cut tr jq yq xxd od column tee echo printf pwd test [ [[ true false sleep", "look"),
    **_with_role(
        "ps pgrep lsof date whoami uname printenv basename dirname realpath man for set export source", "look"
    ),
    **_with_role("whereis where hash Get-Command", "look"),
}
_BY_PROGRAM = {
    **READERS,
    **_with_role("pytest py.test unittest nose2 tox nox jest vitest mocha ava jasmine karma gotestsum ginkgo", "test"),
    **_with_role("rspec cucumber phpunit pest ctest bats xctest", "test"),
    **_with_role(
        "ruff flake8 pylint eslint oxlint biome stylelint golangci-lint staticcheck rubocop standardrb", "lint"
    ),
    **_with_role("swiftlint ktlint detekt checkstyle clang-tidy cppcheck shellcheck hadolint pre-commit phpcs", "lint"),
    **_with_role("mypy pyright basedpyright ty pyre tsc tsgo vue-tsc svelte-check srb steep phpstan", "types"),
    **_with_role("gcc g++ cc c++ clang clang++ javac kotlinc rustc swiftc ninja msbuild webpack", "build"),
    **_with_role("rm mv cp mkdir rmdir touch chmod ln kill pkill killall ssh scp rsync curl wget gh glab", "action"),
    **_with_role("git", "git"),
    **_with_role("mb", "memory"),
}
# Programs whose job is named by a subcommand, a task or a script.
_TASK_RUNNERS = _with_role(
    """npm pnpm yarn bun deno turbo nx lerna vite next ng playwright cypress make gmake just task mise rake rails mvn
    mvnw gradle gradlew sbt bazel cargo go dotnet swift xcodebuild cmake meson mix composer flutter dart zig hatch pdm
    poe manage.py""",
    "action",
)
_INTERPRETERS = ("python", "python3", "py", "node", "ruby", "bash", "sh", "zsh")
_BY_TASK = {
    **_with_role("test tests spec specs e2e unittest nextest pytest coverage", "test"),
    **_with_role("lint lints clippy vet eslint rubocop", "lint"),
    **_with_role("typecheck types type tsc mypy", "types"),
    **_with_role("build compile assemble package", "build"),
    **_with_role("check checks verify validate", "check"),
}
_FORMATTERS = ("fmt", "format", "gofmt", "goimports", "prettier", "black", "isort", "rustfmt", "clang-format")
_FIXING_WORDS = (*_FORMATTERS, "fix", "write", "autocorrect")
_LEADS_TO_TASK = ("run", "run-script", "exec", "x", "clean", "workspace", "workspaces")
_NEVER_CHECKS = ("install", "i", "add", "remove", "uninstall", "update", "upgrade", "get", "init", "new", "generate")
_ACTION_WORDS = (*_NEVER_CHECKS, "db", "seed", "setup", "prepare", "deploy", "watch")
_LOOKING_VERBS = _with_role(
    """status diff log logs show list ls view describe inspect ps info doc grep blame ls-files ls-tree cat-file
    rev-parse merge-base reflog why search""",
    "look",
)
_ASKING_FLAGS = ("--help", "--version", "--dry-run", "--collect-only", "--listTests", "--list")
_FOLDER_FLAGS = ("-C", "--prefix", "--dir", "--cwd", "--directory")
_FLAGS_WITH_VALUE = (*_FOLDER_FLAGS, "--filter", "-F", "--workspace", "-pl", "-scheme")
_DEEPEST_WRAPPER = 6  # words, as in `docker compose run --rm app pytest`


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


class Call(Value):
    """A step with its real program, seen through wrappers such as `uv run`, and the role that it plays."""

    def __init__(self, step: Step, role: Role, program: str, arguments: tuple[str, ...], folder: str) -> None:
        self.step = step
        self.role = role
        self.program = program
        self.arguments = arguments
        self.folder = folder

    @property
    def is_check(self) -> bool:
        return self.role in CHECKS

    @property
    def operands(self) -> list[str]:
        return _operands(self.arguments)

    @property
    def targets(self) -> list[str]:
        """Return the files, packages or tests to which a check is limited; none if it runs them all."""
        operands = self.operands
        if self.program in _TASK_RUNNERS or self.program in _INTERPRETERS:
            operands = _tasks(operands)[1:]
        paths = [word.removesuffix("...").removeprefix("./") for word in operands if word not in ("run", "check")]
        return [path for path in paths if path.strip(".") and not path.isdecimal()]

    @property
    def verb(self) -> str:
        """Return the first operand, such as the `commit` of `git commit`."""
        operands = self.operands
        return operands[0] if operands else ""

    @property
    def fixes_code(self) -> bool:
        """Return True for a formatter, or a linter that is told to fix what it can."""
        if "--check" in self.arguments:
            return False
        for word in (self.program, *self.arguments[:4]):
            if "/" not in word and any(part in _FIXING_WORDS for part in _name_parts(word)):
                return True
        return False


def split_steps(command: str) -> list[Step]:
    """Return the simple commands of a line. `cd` is not among them: it shows in the folders of those that follow."""
    steps: list[Step] = []
    folders = ["."]  # one more for each open subshell
    for step in _simple_commands(command):
        if step.before == "(":
            folders.append(folders[-1])
        if step.words and step.words[0] in ("cd", "pushd"):
            folders[-1] = folder_after_cd(folders[-1], step.words[-1])
        elif step.words:
            steps.append(step._replace(folder=folders[-1]))
        elif step.before == ")" and steps:
            steps[-1] = steps[-1]._replace(after=step.after)
        if step.after == ")" and len(folders) > 1:
            folders.pop()
    return steps


def takes_file(redirect: str) -> bool:
    """Return True if a file's name follows, as it does `2>` and `&>`, but not `2>&1`."""
    return "&" not in redirect[1:]


def tokens(command: str) -> list[tuple[str | None, str]]:
    """Return each piece of a line with its kind: word, operator, redirect or ignored."""
    if _SHELL_SIGNS.isdisjoint(command):  # spares a hook compiling the pattern
        return [("word", word) for word in command.split()]
    return [(match.lastgroup, match[0]) for match in re.finditer(_TOKEN, command)]


def folder_after_cd(folder: str, target: str) -> str:
    """Return the folder to which `cd target` leads."""
    target = target.strip("\"'")
    if target == "cd":  # the last word of a `cd` with no argument
        return "~"
    if target == "-":
        return "."
    if target.startswith(("~", "$")):
        return target
    return posixpath.normpath(posixpath.join(folder, target))


def is_outside_project(path: str) -> bool:
    return path.startswith(("/", "~", "$", "../")) or path == ".."


def folders_overlap(folder: str, other: str) -> bool:
    """Return True if one folder is, or holds, the other."""
    if "." in (folder, other):
        return not is_outside_project(folder) and not is_outside_project(other)
    return f"{folder}/".startswith(f"{other}/") or f"{other}/".startswith(f"{folder}/")


def sets_exit_code(steps: Sequence[Step], position: int) -> bool:
    """Return True if the line exits 0 only when this step does. Not so in `a | tail`, `a || true`, `a; b` or `a &`."""
    step = steps[position]
    if step.before == "||" or steps[-1].after == "&":
        return False
    if position == len(steps) - 1:
        return True
    has_pipefail = any("pipefail" in earlier.words for earlier in steps[:position])
    if step.after == "|" and not has_pipefail:
        return False
    return all(later.after in ("&&", "|") for later in steps[position:-1])


@lru_cache(maxsize=512)
def calls(command: str) -> list[Call]:
    """Return the steps of a recorded command line, each with its role."""
    return [_call(step) for step in split_steps(command)]


def program_name(word: str) -> str:
    return word.strip("\"'").rpartition("/")[2]


def is_assignment(word: str) -> bool:
    name, sign, _ = word.partition("=")
    return bool(sign) and name.isidentifier()


def _simple_commands(command: str) -> Iterator[Step]:
    """Yield what stands between the operators of a line, even where that is nothing."""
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


def _redirects_output(redirect: str) -> bool:
    return redirect.lstrip("1&").startswith(">")


def _call(step: Step) -> Call:
    first, *rest = _unwrapped(step.words)
    program = program_name(first)
    arguments = tuple(rest)
    role = _role(first, arguments)
    if role == "look" and _changes_files(step, program):
        role = "action"
    return Call(step, role, program, arguments, _folder(step, arguments))


def _unwrapped(words: Sequence[str]) -> Sequence[str]:
    """Return the words from the real program on. Any unknown program before a known one is taken for a wrapper."""
    start = 0
    while start < len(words) and is_assignment(words[start]):
        start += 1
    if start == len(words):
        return ("set", *words)
    for at in range(start, min(start + _DEEPEST_WRAPPER, len(words))):
        name = program_name(words[at])
        if name == "command" and {"-v", "-V"}.intersection(words[at + 1 : at + 2]):
            return ("which", *words[at + 2 :])
        if name in _NEVER_CHECKS or (at > start and _asks_about(words[at - 1], name)):
            break
        if at > start and name in ("test", "type", "set", "file"):  # here, words and not programs
            continue
        if name in _TASK_RUNNERS or name in _INTERPRETERS:
            return _launched(words[at:])
        if name in _BY_PROGRAM:
            return words[at:]
    return words[start:]


def _asks_about(before: str, word: str) -> bool:
    """Return True for the `show` of `pip show pytest`, but not for a service or an environment of that name."""
    return word in _LOOKING_VERBS and before not in _LEADS_TO_TASK and not before.startswith("-")


def _launched(words: Sequence[str]) -> Sequence[str]:
    """Return what a launcher starts, as in `pnpm exec vitest`, `python -m pytest` or `python manage.py test`."""
    for at, word in enumerate(words[1:4], 1):
        name = program_name(word)
        if _BY_PROGRAM.get(name) in CHECKS or name in ("manage.py", "playwright", "cypress"):
            return words[at:]
        if name not in _LEADS_TO_TASK and not name.startswith("-"):
            break
    return words


def _role(first: str, arguments: tuple[str, ...]) -> Role:
    program = program_name(first)
    operands = _operands(arguments)
    known_role = _known_role(first)
    if known_role in ("look", "memory"):
        return known_role
    if any(flag in arguments for flag in _ASKING_FLAGS) or _has_looking_verb(program, operands):
        return "look"
    if known_role == "git":
        return "commit" if operands[:1] == ["commit"] else "git"
    if program in _FORMATTERS or _is_format_task(operands):
        return "lint" if _only_checks_format(arguments) else "action"
    if known_role:
        return known_role
    if program in _TASK_RUNNERS:
        return _task_role(program, arguments, operands)
    if program in _INTERPRETERS:
        return _interpreter_role(arguments, operands)
    if "/" in first:
        return _script_role(first)
    return "action"


def _known_role(first: str) -> Role | None:
    if first.endswith("/test"):  # a script, and not the shell's `test`
        return None
    return _BY_PROGRAM.get(program_name(first))


def _operands(arguments: Sequence[str]) -> list[str]:
    """Return the arguments that are no flag, no flag's value and no assignment."""
    found = []
    for before, word in pairwise(("", *arguments)):
        if word.startswith(("-", "+")) or before in _FLAGS_WITH_VALUE or "=" in word:
            continue
        found.append(word.strip("\"'"))
    return found


def _name_parts(name: str) -> list[str]:
    """Split a name such as `test:e2e`, `run_tests.sh` or `:app:testDebug` into its words."""
    spaced = "".join(f" {char}" if char.isupper() else char for char in name).lower()
    return "".join(char if char.isalnum() else " " for char in spaced).split()


def _has_looking_verb(program: str, operands: list[str]) -> bool:
    if program in ("rm", "mv", "cp", "mkdir", "touch"):
        return False
    verbs = operands[:2]  # as in `gh pr view`
    if program == "git" or program in _TASK_RUNNERS:
        verbs = operands[:1]
    return any(verb in _LOOKING_VERBS for verb in verbs)


def _tasks(operands: list[str]) -> list[str]:
    return [word for word in operands if word not in _LEADS_TO_TASK]


def _is_format_task(operands: list[str]) -> bool:
    tasks = _tasks(operands)
    if not tasks or "/" in tasks[0]:
        return False
    parts = _name_parts(tasks[0])
    return bool(parts) and parts[0] in ("fmt", "format")


def _only_checks_format(arguments: tuple[str, ...]) -> bool:
    return any("check" in word or word == "--verify-no-changes" for word in arguments if "/" not in word)


def _task_role(program: str, arguments: tuple[str, ...], operands: list[str]) -> Role:
    tasks = _tasks(operands)
    if program in ("mvn", "mvnw") and "install" in tasks:
        return "check"
    if program == "cmake":
        return "build" if "--build" in arguments else "action"
    if program in ("make", "gmake", "xcodebuild") and not operands:
        return "build"
    if not tasks:
        return "action"
    if program in ("go", "cargo", "dotnet", "swift") and operands[0] == "run":
        return "action"
    task = tasks[0]
    if task == "all" or (task == "ci" and program != "npm"):  # `npm ci` installs
        return "check"
    if program == "cargo" and task == "check":
        return "types"
    return _named_role(task)


def _named_role(name: str) -> Role:
    """Return the role that the name of a task or a script suggests."""
    parts = _name_parts(name)
    if any(part in _ACTION_WORDS for part in parts):
        return "action"
    roles = [_BY_TASK[part] for part in parts if part in _BY_TASK]
    if not roles:
        return "action"
    for role in roles:
        if role != "check":  # `check:types` checks types
            return role
    return "check"


def _interpreter_role(arguments: tuple[str, ...], operands: list[str]) -> Role:
    if "--test" in arguments:
        return "test"
    if "-e" in arguments or "-c" in arguments or not operands:
        return "action"
    return _script_role(operands[0])


def _script_role(path: str) -> Role:
    if is_outside_project(path):  # a throwaway, whatever its name
        return "action"
    return _named_role(program_name(path))


def _changes_files(step: Step, program: str) -> bool:
    if step.output_file not in ("", "/dev/null"):
        return True
    if program == "sed":
        return any(word.startswith(("-i", "--in-place")) for word in step.words)
    return program == "find" and ("-delete" in step.words or "rm" in step.words)


def _folder(step: Step, arguments: tuple[str, ...]) -> str:
    for word, following in pairwise((*arguments, "")):
        flag, _, value = word.partition("=")
        if flag in _FOLDER_FLAGS and (value or following):
            return folder_after_cd(step.folder, value or following)
    return step.folder
