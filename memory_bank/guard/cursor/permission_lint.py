"""`mb policy check`: faults in our policy files, and settings in Cursor's that do not do what they seem to."""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from memory_bank import files, git, text
from memory_bank.config_edits.json_edit import Document
from memory_bank.errors import MemoryBankError
from memory_bank.guard import arguments, matching, no_effect, programs
from memory_bank.guard.cursor import permission_files, permission_forms
from memory_bank.guard.policy import Policy
from memory_bank.hosts.payloads import mapping, sequence
from memory_bank.text import host_formats, redaction

Place = tuple[str | int, ...]
Faults = Iterator[tuple[Place, str]]
Reader = Callable[[str, Any], Faults]  # takes the path and the data


class Finding(NamedTuple):
    path: str
    line: int | None
    message: str

    def __str__(self) -> str:
        if not self.line:
            return self.message
        return f"{self.path}:{self.line}: {self.message}"


def check(policy: Policy) -> list[Finding]:
    found = [Finding(source.path, None, problem) for source in policy.sources for problem in source.problems]
    found += [Finding(path, None, message) for path, message in no_effect.findings(policy)]
    readers: dict[str, Reader] = {}
    for project in (None, policy.project):
        readers[permission_files.cli_file(project)] = partial(_cli, policy.project)
        readers[permission_files.other_file("permissions.json", project)] = _allowlists
        readers[permission_files.other_file("mcp.json", project)] = _servers
    for path, reader in readers.items():
        found += _findings_in(path, reader)
    return [each._replace(message=redaction.redact(text.printable(each.message))) for each in found]


def _findings_in(path: str, reader: Reader) -> list[Finding]:
    try:
        content = files.read_exact(path)
        if not content.strip():
            return []
        document = Document(content, path)
        return [Finding(path, document.line_of(place), message) for place, message in reader(path, document.data)]
    except (MemoryBankError, OSError) as error:
        return [Finding(path, None, str(error))]


def _cli(project: str, path: str, data: Any) -> Faults:
    if os.path.basename(path) == "cli.json":
        yield from _project_cli(data)
    for mode, listed in mapping(data.get("permissions")).items():
        if mode not in ("allow", "deny"):
            yield ("permissions", mode), f"Cursor has only allow and deny, so {mode!r} does nothing"
            continue
        for number, item in enumerate(sequence(listed)):
            if fault := _token_fault(item, project):
                yield ("permissions", mode, number), fault


def _project_cli(data: Any) -> Faults:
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
        return f"{token} matches nothing, since Cursor tests absolute paths; {_rewritten(token, project)}"
    if is_path and _matches_above(token.pattern, project):
        inside = token._replace(pattern=token.pattern.removeprefix("**/"))
        return f"{token} matches every file of this project, by a folder above it; {_rewritten(inside, project)}"
    if token.kind == "Shell" and re.fullmatch(r"[^\s:]+ [^:]+:\*", token.pattern):
        plain = token._replace(pattern=token.pattern.removesuffix(":*"))
        return f"{token} misses that command, since only a program may stand before the colon; write {plain}"
    has_alternatives = is_path and re.search(r"\{[^}]*,", token.pattern)
    if "?" in token.pattern or has_alternatives:
        return f"{token} matches nothing that you mean, since * is Cursor's one wildcard; use that"
    return ""


def _matches_above(pattern: str, project: str) -> bool:
    """Whether a pattern for any depth takes the whole project because of where it lies, and not on purpose."""
    is_for_any_depth = pattern.startswith("**/") and bool(pattern.strip("*/"))
    return is_for_any_depth and permission_forms.covers_whole(pattern, project)


def _rewritten(token: host_formats.Token, project: str) -> str:
    pattern = f"**/{token.pattern}"
    if not matching.is_bare_name(token.pattern) or _matches_above(pattern, project):
        pattern = matching.rooted(token.pattern, project)
    return f"write {token._replace(pattern=pattern)}"


def _allowlists(_: str, data: Any) -> Faults:
    for key in ("terminalAllowlist", "mcpAllowlist"):
        for number, item in enumerate(sequence(data.get(key))):
            if not isinstance(item, str) or item.partition("(")[0] in host_formats.TOKEN_KINDS:
                yield (key, number), f"{item!r} matches nothing; this list takes plain text, with no KIND( ) around it"
            elif key == "mcpAllowlist" and ":" not in item:
                yield (key, number), f"{item!r} matches nothing; write server:tool, with * for any"


def _values(entry: Any) -> Iterator[tuple[Place, str, object]]:
    """Each value of a server's entry, with its place and the name or argument that stands before it."""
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


def _servers(path: str, data: Any) -> Faults:
    real = os.path.realpath(path)
    repository = git.find(real)
    is_tracked = repository is not None and repository.may_track(real)
    for name, entry in mapping(data.get("mcpServers")).items():
        for place, fault in _server(name, mapping(entry), is_tracked=is_tracked):
            yield ("mcpServers", name, *place), fault


def _server(name: str, entry: Any, *, is_tracked: bool) -> Faults:
    words = [entry.get("command"), *sequence(entry.get("args"))]
    has_shell = any(arguments.program(str(word)) in programs.SHELLS for word in words)
    for place, before, value in _values(entry):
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
