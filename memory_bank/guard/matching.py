"""Matching rules against acts: the single commands, file uses, fetches and MCP calls that a tool call consists of.

A rule that restricts is read `widely`, and one that allows is read narrowly, so that doubt never lets a call through.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from memory_bank.events import ToolCall
from memory_bank.guard import MODES, RISKS, Decision, programs
from memory_bank.guard.programs import is_flag, module_command, names_without_version, program_name
from memory_bank.text import globs
from memory_bank.text.host_formats import Token, mcp_name

if TYPE_CHECKING:  # an edit in a project with no policy file loads this module too
    from memory_bank.guard.policy import Policy
    from memory_bank.guard.policy_file import PolicyFile, Rule

ActKind = Literal["Shell", "Read", "Write", "WebFetch", "Mcp", ""]
How = Literal["", "read", "edit", "append", "replace", "move", "remove", "download"]

_VERBS = {"allow": "allows", "ask": "asks the user about", "deny": "denies"}
_OWNERS = {"user": "user's", "bank": "project's"}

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


class ShellPattern(NamedTuple):
    """One way to read a pattern. `git push:-f*` has the program `git`, then `["push"]`, then `-f*`."""

    program: str
    leading: list[str]
    rest: str | None  # a glob for all the other words; None if they are free


class Act:
    """One command, use of a file, fetch or MCP call.

    `kind` is that of the tokens which can match it, or "" for something that cannot be known before it runs.
    """

    is_guess = False  # the call may do this, or may not: a rule against it asks, and does not deny

    def __init__(
        self,
        kind: ActKind,
        words: tuple[str, ...],
        *,
        how: How = "",
        folder: str = "",
        is_implied: bool = False,
        with_contents: bool = False,
    ) -> None:
        self.kind = kind
        self.words = words  # a command's words, a path's spellings, a host, or a server and its tool
        self.how = how  # what is done to a file; for a command, "download" if it runs one
        self.folder = folder  # where a command runs
        self.is_implied = is_implied  # by a command's arguments, so allowing the command allows this too
        self.with_contents = with_contents  # everything under the path is touched too

    def __str__(self) -> str:
        if self.kind == "Shell":
            subject = " ".join(self.words)
        elif self.kind == "Mcp":
            subject = ":".join(self.words)
        else:
            subject = self.words[0]
        if not self.kind:
            return programs.display_word(subject)
        return programs.display_word(f"{self.kind}({subject})")

    def is_within(self, path: str) -> bool:
        """Return True if the act's file is `path` or lies under it, once links are resolved."""
        return is_within(self.words[-1], os.path.realpath(path))

    def is_denied_by_instruction(self, policy: Policy, *, is_last_check: bool) -> bool:
        return any(
            self.is_covered_by(kind, pattern, policy.project, widely=True, is_last_check=is_last_check)
            for kind, pattern in policy.denials
        )

    def is_covered_by(self, kind: str, pattern: str, project: str, *, widely: bool, is_last_check: bool) -> bool:
        """Return True if a token matches. One that restricts is read `widely`."""
        if kind != self.kind:
            return False
        if kind == "Shell":
            return covers_command(pattern, self.words, widely=widely)
        if kind == "WebFetch":
            return covers_host(pattern, self.words[0], widely=widely)
        if kind == "Mcp":
            return _covers_tool(pattern, *self.words, widely=widely, is_last_check=is_last_check)
        return covers_path(pattern, project, self.words, widely=widely, with_contents=self.with_contents)


def acts_of_tool(call: ToolCall) -> list[Act]:
    """Return the acts of any call but a shell command."""
    if call.kind == "mcp":
        return [Act("Mcp", (call.server, call.name))]
    if call.kind == "fetch":
        return [Act("WebFetch", (host_of(call.url),))]
    if call.kind in ("read", "search"):
        return [file_act("read", path) for path in call.paths]
    if call.kind == "write":
        return [file_act("edit", path) for path in call.paths]
    if call.kind == "delete":
        return [file_act("remove", path, with_contents=True) for path in call.paths]
    return []


def file_act(how: How, path: str, *, with_contents: bool = False, is_implied: bool = False) -> Act:
    """Return the use of a file. Its words are the absolute path as written, and last with its links resolved."""
    folder, name = os.path.split(path)
    if how in ("remove", "move") and name not in ("", ".", ".."):  # these take a link itself
        real = os.path.join(os.path.realpath(folder), name)
    else:
        real = os.path.realpath(path)
    spellings = tuple(dict.fromkeys((os.path.normpath(path), real)))
    kind: ActKind = "Read" if how == "read" else "Write"
    return Act(kind, spellings, how=how, is_implied=is_implied, with_contents=with_contents)


class Rules:
    """The rules that apply to one call, by its agent and its risk."""

    def __init__(self, policy: Policy, *, agent: str, risk: str, is_last_check: bool) -> None:
        if risk not in RISKS:
            risk = "high"
        self._project = policy.project
        self._is_last_check = is_last_check
        # Priority ranks a file's own rules only, so a bank can never outrank the user.
        self._ranked = {source: rank_rules(source.rules_in_force, agent.lower(), risk) for source in policy.sources}

    def decisions(self, act: Act) -> list[Decision]:
        """Return the decision of the first matching rule in each policy file."""
        found = []
        for source, rules in self._ranked.items():
            for rule in rules:
                if self._matches(rule, act):
                    found.append(_rule_decision(source, rule))
                    break
        return found

    def _matches(self, rule: Rule, act: Act) -> bool:
        widely = rule.mode != "allow"
        if not self._covers(rule.token, act, widely=widely):
            return False
        # An exception works against its rule, so it is read the other way: one to a denial, as narrowly as an allow.
        return not any(self._covers(_in_any_folder(token), act, widely=not widely) for token in rule.exceptions)

    def _covers(self, token: Token, act: Act, *, widely: bool) -> bool:
        kind, pattern = token
        return act.is_covered_by(kind, pattern, self._project, widely=widely, is_last_check=self._is_last_check)


def _in_any_folder(exception: Token) -> Token:
    """Return the exception with a leading `**/` made to reach outside the project, as it does in the denial."""
    if exception.kind in ("Read", "Write") and exception.pattern.startswith("**/"):
        return exception._replace(pattern=f"/{exception.pattern}")
    return exception


def rank_rules(rules: list[Rule], agent: str, risk: str) -> list[Rule]:
    """Return the rules whose conditions hold, by highest priority and then strictest mode."""
    rules = [
        rule
        for rule in rules
        if globs.matches_token(rule.agent, agent) and RISKS.index(risk) >= RISKS.index(rule.min_risk)
    ]
    return sorted(rules, key=lambda rule: (-rule.priority, -MODES.index(rule.mode)))


def _rule_decision(source: PolicyFile, rule: Rule) -> Decision:
    reason = rule.reason or f"the {_OWNERS[source.owner]} policy {_VERBS[rule.mode]} {rule.token}"
    return Decision(rule.mode, rule.name, reason, source.owner)


def comparable(path: str) -> str:
    """Return the path with forward slashes, and in lower case where file names usually ignore it."""
    path = path.replace(os.sep, "/")
    if sys.platform in ("darwin", "win32"):
        path = path.lower()
    return path


def is_within(path: str, folder: str) -> bool:
    """Return True if `path` is the folder or lies under it, by their spelling alone."""
    return comparable(path) == comparable(folder) or _is_under(comparable(path), comparable(folder))


def _is_under(path: str, folder: str) -> bool:
    return path.startswith(folder.rstrip("/") + "/")


def is_bare_name(pattern: str) -> bool:
    name = pattern.rstrip("/")
    return "/" not in name and name not in ("~", ".", "..", "")


def rooted_pattern(pattern: str, project: str) -> str:
    """Return the pattern over absolute paths. As in .gitignore, a name with no slash counts at any depth."""
    pattern = pattern.replace(os.sep, "/")
    if is_bare_name(pattern):
        pattern = f"**/{pattern}"
    absolute = os.path.join(project or os.sep, os.path.expanduser(pattern))
    return os.path.normpath(absolute).replace(os.sep, "/")


def covers_path(pattern: str, project: str, paths: tuple[str, ...], *, widely: bool, with_contents: bool) -> bool:
    """Return True if the pattern covers the file.

    `paths` are one file's spellings. `with_contents` means that everything under it is touched too.
    """
    absolute = _absolute_pattern(pattern, project, widely=widely)
    prefix = _literal_prefix(absolute)
    forms = {comparable(absolute)}
    if prefix:  # the folders that a pattern names may be links themselves
        forms.add(comparable(os.path.realpath(prefix) + absolute.removeprefix(prefix)))

    if not widely:
        return any(_covers_file(form, comparable(paths[-1])) for form in forms)

    for path in map(comparable, paths):
        if any(_covers_file(form, path) or _covers_contents(form, path) for form in forms):
            return True
        holds_prefix = with_contents and _is_under(comparable(prefix), path)
        if holds_prefix and not is_bare_name(pattern) and os.path.lexists(prefix):
            return True
    return False


def _absolute_pattern(pattern: str, project: str, *, widely: bool) -> str:
    if widely and pattern.startswith("**/"):  # outside the project too
        return "/" + pattern.rstrip("/")
    return rooted_pattern(pattern, project)


def _literal_prefix(pattern: str) -> str:
    """Return the path before the first name that has a wildcard: `/app/src` for `/app/src/test_*.py`."""
    literal, wildcard, _ = pattern.replace("?", "*").partition("*")
    if not wildcard:
        return pattern
    return literal.rpartition("/")[0]


def _covers_file(pattern: str, path: str) -> bool:
    """Return True if the pattern names the path or a folder above it."""
    return globs.matches_token(pattern, path) or globs.matches_token(pattern.rstrip("/") + "/*", path)


def _covers_contents(pattern: str, folder: str) -> bool:
    """Return True if the pattern names all that is in the folder, as `dist/**` does for `dist`."""
    return pattern.endswith(("/*", "/**")) and globs.matches_token(pattern, f"{folder}/")


def host_of(url: str) -> str:
    url = url.strip()
    authority = url.partition("://")[2] or url
    for separator in "/?#\\":
        authority = authority.partition(separator)[0]
    host_and_port = authority.rpartition("@")[2]
    host = host_and_port.partition(":")[0]
    if host_and_port.startswith("["):  # an IPv6 address
        host = host_and_port[1:].partition("]")[0]
    return host.rstrip(".").lower()


def covers_host(pattern: str, host: str, *, widely: bool) -> bool:
    pattern = pattern.lower()
    if widely and pattern == f"*.{host}":
        return True
    return globs.matches_token(pattern, host)


def _covers_tool(pattern: str, server: str, tool: str, *, widely: bool, is_last_check: bool) -> bool:
    server_pattern, tool_pattern = server_and_tool(pattern)
    if not globs.matches_token(tool_pattern, mcp_name(tool)):
        return False
    is_named = globs.matches_token(server_pattern, mcp_name(server))
    if server or is_named:
        return is_named
    if not is_last_check:  # a later check knows the server, so take the lenient reading here
        return not widely
    # Mcp(db:drop_*) may well mean this drop_table; Mcp(db:*) must not stop every tool of every server.
    return widely and bool(tool_pattern.strip("*"))


def server_and_tool(pattern: str) -> tuple[str, str]:
    server, _, tool = pattern.partition(":")
    return mcp_name(server.strip()), mcp_name(tool.strip())


def covers_command(pattern: str, words: Sequence[str], *, widely: bool) -> bool:
    """Return True if the pattern covers the command as Cursor reads it.

    With `widely`, it also does however the program is started, and with its flags in any order or place.
    """
    if not widely:
        return any(_covers_exactly(reading, words) for reading in parse_shell_pattern(pattern))
    if ":" not in pattern:
        pattern = pattern.removesuffix(" *")
    commands = filter(None, (words, module_command(words)))
    return any(_covers_widely(reading, command) for command in commands for reading in parse_shell_pattern(pattern))


def parse_shell_pattern(pattern: str) -> Iterator[ShellPattern]:
    """Yield each way to read a `Shell(…)` pattern.

    A colon starts the glob for the rest. After the first word it may also be text: `npm run db:drop`.
    """
    command, colon, rest = pattern.partition(":")
    if colon:
        name, *leading = command.split()
        yield ShellPattern(name, leading, " ".join(rest.split()))
        if not leading:
            return
    name, *leading = pattern.split()
    yield ShellPattern(name, leading, None)


def _covers_exactly(reading: ShellPattern, words: Sequence[str]) -> bool:
    return globs.matches_token(reading.program, words[0]) and _matches_in_order(
        reading.leading, reading.rest, words[1:]
    )


def _covers_widely(reading: ShellPattern, words: Sequence[str]) -> bool:
    name = program_name(words[0])
    is_named = any(globs.matches_token(program_name(reading.program), each) for each in names_without_version(name))
    if not is_named and not globs.matches_token(reading.program, words[0]):
        return False
    given = words[1:]
    if _is_cmdlet(name):
        given = [word.lower() for word in given]
        reading = ShellPattern(name, [word.lower() for word in reading.leading], reading.rest and reading.rest.lower())
    return _matches_in_order(reading.leading, reading.rest, given) or _matches_loosely(reading, name, given)


def _is_cmdlet(name: str) -> bool:
    """Return True for a PowerShell cmdlet, whose parameters are whole words in any letter case."""
    verb, dash, _ = name.partition("-")
    return bool(dash) and verb in _CMDLET_VERBS


def _matches_in_order(leading: Sequence[str], rest: str | None, given: Sequence[str]) -> bool:
    if len(given) < len(leading) or not all(map(globs.matches_token, leading, given)):
        return False
    return rest is None or globs.matches_token(rest, " ".join(given[len(leading) :]))


def _matches_loosely(reading: ShellPattern, name: str, given: Sequence[str]) -> bool:
    """Return True if the pattern's flags are all there, in any spelling or place, and its operands match in order."""
    rest = reading.rest
    wanted_words = reading.leading + (rest or "").split()
    wanted_flags = _normal_flags(name, wanted_words)
    if not wanted_flags and (wanted_words[-1:] == ["--"] or wanted_words[-2:] == ["--", "*"]):
        wanted_flags.add("--")  # it is all that tells `git checkout --` from any checkout
    given_flags = _normal_flags(name, given).union(filter(is_flag, given))
    for wanted in wanted_flags:
        if not any(globs.matches_token(wanted, flag) for flag in given_flags):
            return False

    if rest is not None:
        if not wanted_flags and not rest.endswith("*"):  # Shell(git:push) is the bare command
            return False
        rest = _without_flags(rest)
    leading = [word for word in reading.leading if not is_flag(word)]
    return any(_matches_in_order(leading, rest, operands) for operands in _operand_lists(given))


def _without_flags(rest: str) -> str:
    """Return a glob without its flags.

    A star on the last flag still leaves the end open: `push --force*` becomes `push*`.
    """
    words = rest.split()
    operands = " ".join(word for word in words if not is_flag(word))
    if rest.endswith("*") and is_flag(words[-1]):
        return operands + "*"
    return operands


def _normal_flags(name: str, words: Sequence[str]) -> set[str]:
    """Return the flags among a program's words, each in one spelling: `rm -R --force` has `-r` and `-f`."""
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
    """Yield each list that the operands may be.

    A word after a flag may be its value, as in `git -C app push`, or not.
    """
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
