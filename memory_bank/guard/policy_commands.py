"""The work behind `mb policy test`, `check` and `export`: trying a policy, and comparing it with Cursor's own."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from memory_bank import files, git, places, text
from memory_bank.config_edits.documents import Document
from memory_bank.errors import MemoryBankError
from memory_bank.events import ToolCall
from memory_bank.guard import MODES, POLICY_FILE, matching, programs
from memory_bank.guard.matching import Act
from memory_bank.guard.policy import Policy
from memory_bank.guard.policy_file import FENCE, MAX_POLICY_BYTES, PolicyFile, Rule
from memory_bank.hosts.base import mapping, sequence
from memory_bank.text import globs, host_formats, redaction
from memory_bank.text.host_formats import parse_token

Place = tuple[str | int, ...]
Faults = Iterator[tuple[Place, str]]
_FaultFinder = Callable[[str, Any], Faults]  # takes the path and the data

_ANYTHING = "\x01\x02\x01"  # text that only a wildcard matches
_PROJECT_PAGES = ("AGENTS.md", "CLAUDE.md", "policy.md")

Lists = Mapping[tuple[str, ...], list[str]]

ALLOWLIST_WARNING = "a list in permissions.json replaces the allowlist in Cursor's settings, and locks its editor"


class Finding(NamedTuple):
    path: str
    line: int | None
    message: str

    def __str__(self) -> str:
        if not self.line:
            return self.message
        return f"{self.path}:{self.line}: {self.message}"


class Export(NamedTuple):
    added: dict[str, list[str]]  # by file
    left_out: list[str]
    wider: list[str]  # denials that reach further in Cursor


class NotExpressible(Exception):
    """Cursor has no token that means this. The message says why."""


def parse_call(action: str, folder: str) -> ToolCall:
    """Return the call that an action such as `Read(PATH)` or `Mcp(SERVER:TOOL)` stands for. Other text is a command."""
    token = re.fullmatch(r"(?is)(shell|read|write|webfetch|mcp)\((.*)\)", action.strip())
    kind, subject = (token[1].lower(), token[2]) if token else ("shell", action)
    if kind == "webfetch":
        return ToolCall("fetch", url=subject)
    if kind == "mcp":
        server, _, tool = host_formats.parse_token(action).pattern.partition(":")
        return ToolCall("mcp", tool, server=server)
    if kind == "shell":
        return ToolCall("shell", command=subject, cwd=folder)
    path = os.path.join(folder, os.path.expanduser(subject))
    return ToolCall("read" if kind == "read" else "write", paths=(path,), cwd=folder)


def check(policy: Policy) -> list[Finding]:
    found = [Finding(source.path, None, problem) for source in policy.sources for problem in source.problems]
    found += [Finding(path, None, message) for path, message in ineffective_rules(policy)]
    for project in (None, policy.project):
        found += _findings_in(_cursor_cli_file(project), partial(_cli_faults, policy.project))
        found += _findings_in(_cursor_file("permissions.json", project), _allowlist_faults)
        found += _findings_in(_cursor_file("mcp.json", project), _mcp_file_faults)
    unique = dict.fromkeys(found)  # in the home folder, the project's files are the user's
    return [each._replace(message=redaction.redact(text.printable(each.message))) for each in unique]


def _findings_in(path: str, reader: _FaultFinder) -> list[Finding]:
    try:
        content = files.read_exact(path)
        if not content.strip():
            return []
        document = Document(content, path)
        return [Finding(path, document.line_of(place), message) for place, message in reader(path, document.data)]
    except (MemoryBankError, OSError) as error:
        return [Finding(path, None, str(error))]


def _cli_faults(project: str, path: str, data: Any) -> Faults:
    if os.path.basename(path) == "cli.json":
        yield from _project_cli_faults(data)
    for mode, listed in mapping(data.get("permissions")).items():
        if mode not in ("allow", "deny"):
            yield ("permissions", mode), f"Cursor has only allow and deny, so {mode!r} does nothing"
            continue
        for number, item in enumerate(sequence(listed)):
            if fault := _token_fault(item, project):
                yield ("permissions", mode, number), fault


def _project_cli_faults(data: Any) -> Faults:
    for key in data:
        if key != "permissions":
            yield (key,), f"cli.json may hold only permissions; remove {key!r}"
    permissions = mapping(data.get("permissions"))
    if not all(isinstance(permissions.get(mode), list) for mode in ("allow", "deny")):
        yield ("permissions",), "cli.json needs both an allow and a deny list; add the missing one, empty"


def _token_fault(item: object, project: str) -> str:
    try:
        token = host_formats.parse_token(item)
    except MemoryBankError as error:
        return str(error)
    is_path = token.kind in ("Read", "Write")
    has_drive = token.pattern[1:2] == ":"
    if is_path and not token.pattern.startswith(("/", "~", "*")) and not has_drive:
        return f"{token} matches nothing, since Cursor tests absolute paths; {_suggested_token(token, project)}"
    if is_path and _matches_above(token.pattern, project):
        inside = token._replace(pattern=token.pattern.removeprefix("**/"))
        return f"{token} matches every file of this project, by a folder above it; {_suggested_token(inside, project)}"
    if token.kind == "Shell" and re.fullmatch(r"[^\s:]+ [^:]+:\*", token.pattern):
        plain = token._replace(pattern=token.pattern.removesuffix(":*"))
        return f"{token} misses that command, since only a program may stand before the colon; write {plain}"
    has_alternatives = is_path and re.search(r"\{[^}]*,", token.pattern)
    if "?" in token.pattern or has_alternatives:
        return f"{token} matches nothing that you mean, since * is Cursor's one wildcard; use that"
    return ""


def _matches_above(pattern: str, project: str) -> bool:
    """Return True if a pattern for any depth takes the whole project because of where it lies, and not on purpose."""
    is_for_any_depth = pattern.startswith("**/") and bool(pattern.strip("*/"))
    return is_for_any_depth and _covers_whole_project(pattern, project)


def _suggested_token(token: host_formats.Token, project: str) -> str:
    pattern = f"**/{token.pattern}"
    if not matching.is_bare_name(token.pattern) or _matches_above(pattern, project):
        pattern = matching.rooted_pattern(token.pattern, project)
    return f"write {token._replace(pattern=pattern)}"


def _allowlist_faults(_: str, data: Any) -> Faults:
    for key in ("terminalAllowlist", "mcpAllowlist"):
        for number, item in enumerate(sequence(data.get(key))):
            if not isinstance(item, str) or item.partition("(")[0] in host_formats.TOKEN_KINDS:
                yield (key, number), f"{item!r} matches nothing; this list takes plain text, with no KIND( ) around it"
            elif key == "mcpAllowlist" and ":" not in item:
                yield (key, number), f"{item!r} matches nothing; write server:tool, with * for any"


def _server_values(entry: Any) -> Iterator[tuple[Place, str, object]]:
    """Yield each value of a server's entry, with its place and the name or argument that stands before it."""
    for key in ("command", "url", "cwd", "envFile"):
        if key in entry:
            yield (key,), "", entry[key]
    previous = ""
    for number, item in enumerate(sequence(entry.get("args"))):
        yield ("args", number), f"{previous} ", item
        previous = item
    for key in ("env", "headers", "auth"):
        for name, value in mapping(entry.get(key)).items():
            yield (key, name), f"{name}: ", value


def _mcp_file_faults(path: str, data: Any) -> Faults:
    real = os.path.realpath(path)
    repository = git.find(real)
    is_tracked = repository is not None and repository.may_track(real)
    for name, entry in mapping(data.get("mcpServers")).items():
        for place, fault in _server_faults(name, mapping(entry), is_tracked=is_tracked):
            yield ("mcpServers", name, *place), fault


def _server_faults(name: str, entry: Any, *, is_tracked: bool) -> Faults:
    words = [entry.get("command"), *sequence(entry.get("args"))]
    has_shell = any(programs.program_name(str(word)) in programs.SHELLS for word in words)
    for place, before, value in _server_values(entry):
        if not isinstance(value, str):
            continue
        where = f"{name}'s {' '.join(map(str, place))}"
        variable = re.search(r"\$([A-Z_][A-Z0-9_]+)\b", value)
        is_expanded_by_shell = has_shell and place[0] == "args"
        if variable and not is_expanded_by_shell:
            yield place, f"in {where}, {variable[0]} is never expanded; write ${{env:{variable[1]}}}"
        elif is_tracked and "${" not in value and not redaction.redact(before + value).endswith(value):
            fix = "replace it with ${env:NAME}, and change the key"
            yield place, f"{where} is a literal key in a file that git tracks; {fix}"


def ineffective_rules(policy: Policy) -> Iterator[tuple[str, str]]:
    """Yield a file's path and a message for each rule that is well formed and still does nothing."""
    for source in policy.sources:
        for rule in source.rules:
            if rule.mode != "deny" and (cause := _why_overridden(policy, source, rule)):
                yield source.path, f"{source.path}: {rule.mode} {rule.token} has no effect, since {cause}"
    in_files = {(rule.mode, rule.token) for source in policy.sources for rule in source.rules}
    for page in _markdown_pages(policy):
        if any((rule.mode, rule.token) not in in_files for rule in _fenced_rules(page)):
            yield page, f"{page}: a policy inside a Markdown fence has no effect; put the bare JSON in {POLICY_FILE}"


def _markdown_pages(policy: Policy) -> list[str]:
    """Return the Markdown files in which someone may have put a policy. The log only tells of the past."""
    folders = [places.config_dir(), *([policy.bank.path] if policy.bank else [])]
    pages = [os.path.join(folder, name) for folder in folders for name in sorted(files.names_in(folder))]
    pages += [os.path.join(policy.project, name) for name in _PROJECT_PAGES if policy.project]
    log = os.path.join(policy.bank.path, policy.bank.layout.log) if policy.bank else ""
    return [page for page in pages if page.lower().endswith(".md") and page != log]


def _fenced_rules(page: str) -> list[Rule]:
    try:
        blocks = re.split(FENCE, files.read_text(page, MAX_POLICY_BYTES))[1::2]
    except (MemoryBankError, OSError):
        return []
    # Hosts' own settings have a "permissions" object too, with tokens that we do not know.
    sources = [PolicyFile(page, "bank", block) for block in blocks]
    return [rule for source in sources if not source.problems for rule in source.rules]


def _why_overridden(policy: Policy, source: PolicyFile, rule: Rule) -> str:
    """Return what beats the rule on every call that it matches, and the remedy; or ""."""
    samples = _sample_acts(rule.token, policy.project)

    def covered(kind: str, pattern: str) -> list[bool]:
        return [act.is_covered_by(kind, pattern, policy.project, widely=True, is_last_check=True) for act in samples]

    for kind, pattern in policy.denials:
        if all(covered(kind, pattern)):
            return f"an instruction denies {kind}({pattern}); save that instruction again with a narrower denial"
    for other in sorted(policy.sources, key=lambda each: each is source):  # no priority helps against another file
        candidates = matching.rank_rules(other.rules, rule.agent, rule.min_risk)
        rival = next((each for each in candidates if any(covered(*each.token))), rule)
        # One with exceptions may leave some of the rule's calls alone.
        if MODES.index(rival.mode) > MODES.index(rule.mode) and not rival.exceptions and all(covered(*rival.token)):
            remedy = f'make that a named rule with "except": ["{rule.token}"]'
            return f"{rival.mode} {rival.token} in {other.path} covers it; {remedy}"
    return ""


def _sample_acts(token: host_formats.Token, project: str) -> list[Act]:
    """Return calls at the edges of what a token matches. A rule that covers them all covers the token."""
    kind, pattern = token
    if kind == "Shell":
        return [Act(kind, tuple(command.split())) for command in _sample_commands(pattern)]
    if kind == "Mcp":
        return [Act(kind, matching.server_and_tool(_fill_wildcards(pattern)))]
    if kind == "WebFetch":
        return [Act(kind, (_fill_wildcards(pattern).lower(),))]
    path = matching.rooted_pattern(pattern, project)
    how: matching.How = "read" if kind == "Read" else "edit"
    return [matching.file_act(how, _fill_wildcards(each)) for each in (path, path.replace("/**/", "/"))]


def _sample_commands(pattern: str) -> Iterator[str]:
    for program, leading, rest in matching.parse_shell_pattern(pattern):
        start = " ".join([program, *leading])
        if ":-" in start:  # `db:drop` may be one word, but `push:-f` is not meant as one
            continue
        if rest is None:
            yield _fill_wildcards(start)
            yield _fill_wildcards(f"{start} *")
        else:
            yield _fill_wildcards(f"{start} {rest}")
            yield _fill_wildcards(f"{start} {rest.rstrip('*')}")


def _fill_wildcards(pattern: str) -> str:
    return pattern.replace("*", _ANYTHING).replace("?", _ANYTHING[0])


def export(policy: Policy, *, to_user: bool, with_allowlists: bool, dry_run: bool) -> Export:
    """Merge the policy into Cursor's own files, in forms that Cursor really matches.

    The user's files get the user's policy alone: one project's rules must not reach the others.
    """
    if policy.problems:
        raise MemoryBankError(f"{policy.problems[0]}; nothing was exported")
    project = None if to_user else policy.project
    tokens: dict[str, list[str]] = {"allow": [], "deny": []}
    held = []
    left_out = []
    wider = []
    sources = [source for source in policy.sources if source.owner == "user" or project]
    for source, rule in [(each, listed) for each in sources for listed in each.rules]:
        if rule.mode == "ask":
            held.append(rule)
        try:
            _require_exportable(rule, source)
            forms = cursor_patterns(rule, policy.project, to_user=to_user)
        except NotExpressible as obstacle:
            left_out.append(f"{rule.mode} {rule.token}: {obstacle}")
            continue
        tokens[rule.mode] += [f"{rule.token.kind}({form})" for form in forms]
        if rule.mode == "deny":
            held.append(rule)
        if _reaches_other_projects(rule, forms):
            wider.append(f"{rule.mode} {rule.token}: it also matches that name outside the project")
    permissions: Lists = {("permissions", mode): listed for mode, listed in tokens.items()}
    wanted = {_cursor_cli_file(project): permissions}
    if with_allowlists:
        wanted[_cursor_file("permissions.json", project)] = _build_allowlists(tokens["allow"], held)
    return Export(_write_lists(wanted, project, dry_run=dry_run), left_out, wider)


def _write_lists(wanted: Mapping[str, Lists], project: str | None, *, dry_run: bool) -> dict[str, list[str]]:
    """Write the lists, and return what was added to each file. All are merged before any is written."""
    merged = {path: _merge_lists(path, lists, project) for path, lists in wanted.items()}
    for path, (content, added) in merged.items():
        if added and not dry_run:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            files.write_atomic(path, content)
    return {path: added for path, (_, added) in merged.items()}


def _require_exportable(rule: Rule, source: PolicyFile) -> None:
    """Raise NotExpressible if the rule cannot be exported, whatever its pattern."""
    if rule.mode == "ask":
        raise NotExpressible("Cursor's files cannot ask, so the hooks do")
    if rule.agent != "*" or rule.min_risk != "low":
        raise NotExpressible("Cursor has no conditions")
    if rule.exceptions:
        raise NotExpressible("Cursor has no exceptions")
    rivals = [each for each in source.rules if each.token.kind == rule.token.kind and each.mode != rule.mode]
    if any(rival.priority > rule.priority for rival in rivals):
        raise NotExpressible("a rule of higher priority may override it")
    if rule not in source.rules_in_force:
        raise NotExpressible("the file is not trusted; see `mb policy trust`")


def _build_allowlists(allowances: list[str], restrictions: list[Rule]) -> Lists:
    def allowed(kind: str) -> list[str]:
        return [token.pattern for token in map(parse_token, allowances) if token.kind == kind]

    held = [f"Do not run calls that match {rule.token} without asking." for rule in restrictions]
    lists: Lists = {
        ("terminalAllowlist",): allowed("Shell"),
        ("mcpAllowlist",): allowed("Mcp"),
        ("autoRun", "block_instructions"): held,
    }
    return {place: items for place, items in lists.items() if items}  # an empty list would replace the user's too


def _merge_lists(path: str, lists: Lists, project: str | None) -> tuple[str, list[str]]:
    """Return the file's new text, and what was added to it."""
    if project:
        files.require_no_link(path)
    document = Document(files.read_exact(path), path)
    if not document.data and os.path.basename(path) == "cli-config.json":
        document.set(["version"], 1)
    added = []
    for place, items in lists.items():
        present = document.get(place)
        if not isinstance(present, list | None) or not isinstance(document.get(place[:-1]), dict | None):
            raise MemoryBankError(f"{path}: {'.'.join(place)} should be a list; correct it")
        if present is None:
            present = []
            document.set(place, [])
        for item in dict.fromkeys(items):
            if item not in present:
                document.append(place, item)
                added.append(f"{place[-1]}: {item}")
    return document.text, added


def cursor_patterns(rule: Rule, project: str, *, to_user: bool) -> list[str]:
    """Return the patterns to export.

    The user's file holds in every project, so nothing in it may start from `project`.
    """
    kind, pattern = rule.token
    if "?" in pattern:
        raise NotExpressible("Cursor has no ? wildcard")
    if kind in ("Read", "Write"):
        return _with_contents(_absolute_pattern(rule, project, to_user=to_user))
    if kind == "Shell":
        return _command_forms(pattern, is_denial=rule.mode == "deny")
    if kind == "WebFetch":
        return _host_forms(pattern, is_denial=rule.mode == "deny")
    return [pattern]


def _reaches_other_projects(rule: Rule, forms: list[str]) -> bool:
    """Return True if a name that we look for in the project was exported as a name anywhere."""
    is_path = rule.token.kind in ("Read", "Write")
    return is_path and matching.is_bare_name(rule.token.pattern) and forms[0].startswith("**/")


def _covers_whole_project(pattern: str, project: str) -> bool:
    """Return True if in Cursor the pattern takes every file of the project, as `**/src/**` does in `~/src/shop`."""
    return globs.matches_token(matching.comparable(pattern), f"{matching.comparable(project)}/\0")


def _absolute_pattern(rule: Rule, project: str, *, to_user: bool) -> str:
    """Return a rule's path pattern as Cursor needs it.

    Cursor tests absolute paths, so `**/src/**` would also match a `src` above the project.
    """
    pattern = rule.token.pattern.rstrip("/") or "/*"
    if pattern.startswith(("/", "~")):
        return pattern
    if rule.mode == "deny" and pattern.startswith("**/"):  # for us too, this holds outside the project
        return pattern
    if rule.mode == "deny" and matching.is_bare_name(pattern):
        anywhere = f"**/{pattern}"  # it names no machine's folders, so teammates can share it
        if not any(_covers_whole_project(form, project) for form in _with_contents(anywhere)):
            return anywhere
    if to_user:
        raise NotExpressible("it is relative to a project; export it there, without --user")
    return matching.rooted_pattern(pattern, project)


def _with_contents(pattern: str) -> list[str]:
    """Return the patterns that cover a path and all that is under it.

    In Cursor `a/**/b` misses `a/b`, and a folder's name does not cover what is in it.
    """
    forms = []
    for form in dict.fromkeys((pattern, pattern.replace("/**/", "/"))):
        forms.append(form)
        if not form.endswith("*"):
            forms.append(f"{form}/**")
    return forms


def _host_forms(pattern: str, *, is_denial: bool) -> list[str]:
    domain = pattern.removeprefix("*.")
    if pattern != "*" and "*" in domain:
        raise NotExpressible("Cursor takes * only as the first part of a host")
    if is_denial and domain != pattern:
        return [pattern, domain]
    return [pattern]


def _command_forms(pattern: str, *, is_denial: bool) -> list[str]:
    if is_denial and ":" not in pattern:
        pattern = pattern.removesuffix(" *")
    forms = [form for reading in matching.parse_shell_pattern(pattern) for form in _shell_pattern_forms(reading)]
    return list(dict.fromkeys(forms))


def _shell_pattern_forms(reading: matching.ShellPattern) -> list[str]:
    """Return Cursor's forms of a shell pattern.

    Cursor takes plain leading words, or one program, a colon and a glob. So `git push:*` matches no push there.
    """
    program, leading, rest = reading
    if not leading:
        return [program if rest is None else f"{program}:{rest}"]
    words = " ".join(leading)
    is_open_ended = rest in (None, "*")
    # Our * in a leading word stays within that word. Cursor's does not, which is the same only at an open end.
    if "*" in words.rstrip("*") or ("*" in words and not is_open_ended):
        raise NotExpressible("Cursor has no * for a single word")
    if not is_open_ended:
        return [f"{program}:{words} {rest}".rstrip()]
    if words.endswith("*"):
        return [f"{program}:{words}"]
    if ":" in words or "*" in program:
        return [f"{program}:{words}", f"{program}:{words} *"]
    return [f"{program} {words}"]


def _cursor_cli_file(project: str | None) -> str:
    """Return the project's permission file for Cursor's CLI, or with None the user's."""
    if project:
        return os.path.join(project, ".cursor", "cli.json")
    return os.path.join(_cursor_cli_folder(), "cli-config.json")


def _cursor_cli_folder() -> str:
    if folder := os.environ.get("CURSOR_CONFIG_DIR"):
        return folder
    if base := os.environ.get("XDG_CONFIG_HOME"):
        return os.path.join(base, "cursor")
    return places.agent_dir("cursor")


def _cursor_file(name: str, project: str | None) -> str:
    if project:
        return os.path.join(project, ".cursor", name)
    return os.path.join(places.agent_dir("cursor"), name)
