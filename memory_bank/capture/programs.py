"""What a simple command is for: a check of the project, a look at something, or an action."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from memory_bank.capture import chains
from memory_bank.capture.chains import Step
from memory_bank.events import Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    CheckKind = Literal["test", "lint", "types", "build", "check"]
    Role = CheckKind | Literal["look", "commit", "git", "memory", "action"]
else:
    CheckKind = Role = str

# "check" is for a task such as `make check`, which may be any of the others.
CHECKS: tuple[CheckKind, ...] = ("test", "lint", "types", "build", "check")


def _each(words: str, role: Role) -> dict[str, Role]:
    return dict.fromkeys(words.split(), role)


READERS = {
    **_each("cat head tail less more grep egrep rg ag ls tree find fd which type file stat wc diff cmp du df", "look"),
    **_each("sed awk sort uniq cut tr jq yq xxd od column tee echo printf pwd test [ [[ true false sleep", "look"),
    **_each("ps pgrep lsof date whoami uname printenv basename dirname realpath man for set export source", "look"),
    **_each("whereis where hash Get-Command", "look"),
}
_BY_PROGRAM = {
    **READERS,
    **_each("pytest py.test unittest nose2 tox nox jest vitest mocha ava jasmine karma gotestsum ginkgo", "test"),
    **_each("rspec cucumber phpunit pest ctest bats xctest", "test"),
    **_each("ruff flake8 pylint eslint oxlint biome stylelint golangci-lint staticcheck rubocop standardrb", "lint"),
    **_each("swiftlint ktlint detekt checkstyle clang-tidy cppcheck shellcheck hadolint pre-commit phpcs", "lint"),
    **_each("mypy pyright basedpyright ty pyre tsc tsgo vue-tsc svelte-check srb steep phpstan", "types"),
    **_each("gcc g++ cc c++ clang clang++ javac kotlinc rustc swiftc ninja msbuild webpack", "build"),
    **_each("rm mv cp mkdir rmdir touch chmod ln kill pkill killall ssh scp rsync curl wget gh glab", "action"),
    **_each("git", "git"),
    **_each("mb", "memory"),
}
# Programs whose job is named by a subcommand, a task or a script.
_TASK_RUNNERS = _each(
    """npm pnpm yarn bun deno turbo nx lerna vite next ng playwright cypress make gmake just task mise rake rails mvn
    mvnw gradle gradlew sbt bazel cargo go dotnet swift xcodebuild cmake meson mix composer flutter dart zig hatch pdm
    poe manage.py""",
    "action",
)
_INTERPRETERS = ("python", "python3", "py", "node", "ruby", "bash", "sh", "zsh")
_BY_TASK = {
    **_each("test tests spec specs e2e unittest nextest pytest coverage", "test"),
    **_each("lint lints clippy vet eslint rubocop", "lint"),
    **_each("typecheck types type tsc mypy", "types"),
    **_each("build compile assemble package", "build"),
    **_each("check checks verify validate", "check"),
}
_FORMATTERS = ("fmt", "format", "gofmt", "goimports", "prettier", "black", "isort", "rustfmt", "clang-format")
_FIXING_WORDS = (*_FORMATTERS, "fix", "write", "autocorrect")
_LEADS_TO_TASK = ("run", "run-script", "exec", "x", "clean", "workspace", "workspaces")
_NEVER_CHECKS = ("install", "i", "add", "remove", "uninstall", "update", "upgrade", "get", "init", "new", "generate")
_ACTION_WORDS = (*_NEVER_CHECKS, "db", "seed", "setup", "prepare", "deploy", "watch")
_LOOKING_VERBS = _each(
    """status diff log logs show list ls view describe inspect ps info doc grep blame ls-files ls-tree cat-file
    rev-parse merge-base reflog why search""",
    "look",
)
_ASKING_FLAGS = ("--help", "--version", "--dry-run", "--collect-only", "--listTests", "--list")
_FOLDER_FLAGS = ("-C", "--prefix", "--dir", "--cwd", "--directory")
_FLAGS_WITH_VALUE = (*_FOLDER_FLAGS, "--filter", "-F", "--workspace", "-pl", "-scheme")
_DEEPEST_WRAPPER = 6  # words, as in `docker compose run --rm app pytest`


class Call(Value):
    """A step, seen through whatever wraps it."""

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
        operands = self.operands
        return operands[0] if operands else ""

    @property
    def fixes_code(self) -> bool:
        """A formatter, or a linter that is told to fix what it can."""
        if "--check" in self.arguments:
            return False
        for word in (self.program, *self.arguments[:4]):
            if "/" not in word and any(part in _FIXING_WORDS for part in _parts(word)):
                return True
        return False


@lru_cache(maxsize=512)
def calls(command: str) -> list[Call]:
    """The steps of a recorded command line, each with its role."""
    return [_call(step) for step in chains.split(command)]


def _call(step: Step) -> Call:
    first, *rest = _unwrapped(step.words)
    program = name_of(first)
    arguments = tuple(rest)
    role = _role(first, arguments)
    if role == "look" and _changes_files(step, program):
        role = "action"
    return Call(step, role, program, arguments, _folder(step, arguments))


def name_of(word: str) -> str:
    return word.strip("\"'").rpartition("/")[2]


def is_assignment(word: str) -> bool:
    name, sign, _ = word.partition("=")
    return bool(sign) and name.isidentifier()


def _unwrapped(words: Sequence[str]) -> Sequence[str]:
    """The words from the real program on. Wrappers are countless, so any unknown program before a known one is one."""
    start = 0
    while start < len(words) and is_assignment(words[start]):
        start += 1
    if start == len(words):
        return ("set", *words)
    for at in range(start, min(start + _DEEPEST_WRAPPER, len(words))):
        name = name_of(words[at])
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
    """What a launcher starts, as in `pnpm exec vitest`, `python -m pytest` or `python manage.py test`."""
    for at, word in enumerate(words[1:4], 1):
        name = name_of(word)
        if _BY_PROGRAM.get(name) in CHECKS or name in ("manage.py", "playwright", "cypress"):
            return words[at:]
        if name not in _LEADS_TO_TASK and not name.startswith("-"):
            break
    return words


def _role(first: str, arguments: tuple[str, ...]) -> Role:
    program = name_of(first)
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
    return _BY_PROGRAM.get(name_of(first))


def _operands(arguments: Sequence[str]) -> list[str]:
    """The arguments that are no flag, no flag's value and no assignment."""
    found = []
    for before, word in pairwise(("", *arguments)):
        if word.startswith(("-", "+")) or before in _FLAGS_WITH_VALUE or "=" in word:
            continue
        found.append(word.strip("\"'"))
    return found


def _parts(name: str) -> list[str]:
    """`test:e2e`, `run_tests.sh` and `:app:testDebug` as their words."""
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
    parts = _parts(tasks[0])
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
    """The role that the name of a task or a script suggests."""
    parts = _parts(name)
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
    if chains.is_outside(path):  # a throwaway, whatever its name
        return "action"
    return _named_role(name_of(path))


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
            return chains.enter(step.folder, value or following)
    return step.folder
