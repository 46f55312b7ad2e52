"""`mb policy check`: faults in our policy files, and settings in Cursor's that do not do what they seem to."""

import os
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from memory_bank import files, git, text
from memory_bank.config_edits.json_edit import Document
from memory_bank.errors import MemoryBankError
from memory_bank.guard import arguments, programs, tokens
from memory_bank.guard.policy import Policy
from memory_bank.hosts.payloads import mapping, sequence
from memory_bank.ops.policy import cursor_files
from memory_bank.text import redaction

Place = tuple[str | int, ...]
Faults = Iterator[tuple[Place, str]]


class Finding(NamedTuple):
    path: str
    line: int | None
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}" if self.line else self.message


def check(policy: Policy) -> list[Finding]:
    found = [Finding(source.path, None, problem) for source in policy.sources for problem in source.problems]
    readers: dict[str, Callable[[str, Any], Faults]] = {}
    for project in (None, policy.project):
        readers[cursor_files.cli_file(project)] = _cli
        readers[cursor_files.other_file("permissions.json", project)] = _allowlists
        readers[cursor_files.other_file("mcp.json", project)] = _servers
    for path, reader in readers.items():
        try:
            document = Document(content := files.read_exact(path), path)
            faults = reader(path, document.data) if content.strip() else ()
            found += [Finding(path, document.line_of(place), message) for place, message in faults]
        except (MemoryBankError, OSError) as error:
            found.append(Finding(path, None, str(error)))
    return [each._replace(message=redaction.redact(text.printable(each.message))) for each in found]


def _cli(path: str, data: Any) -> Faults:
    permissions = mapping(data.get("permissions"))
    if os.path.basename(path) == "cli.json":
        yield from (
            ((key,), f"cli.json may hold only permissions; remove {key!r}") for key in data if key != "permissions"
        )
        if not all(isinstance(permissions.get(mode), list) for mode in ("allow", "deny")):
            yield ("permissions",), "cli.json needs both an allow and a deny list; add the missing one, empty"
    for mode, listed in permissions.items():
        if mode not in ("allow", "deny"):
            yield ("permissions", mode), f"Cursor has only allow and deny, so {mode!r} does nothing"
            continue
        for number, item in enumerate(sequence(listed)):
            if fault := _token_fault(item):
                yield ("permissions", mode, number), fault


def _token_fault(item: object) -> str:
    try:
        kind, pattern = token = tokens.parse(item)
    except MemoryBankError as error:
        return str(error)
    is_path = kind in ("Read", "Write")
    if is_path and not pattern.startswith(("/", "~", "*")) and pattern[1:2] != ":":
        return (
            f"{token} matches nothing, since Cursor tests absolute paths; write {kind}(**/{pattern.removeprefix('./')})"
        )
    if "?" in pattern or (is_path and re.search(r"\{[^}]*,", pattern)):
        return f"{token} matches nothing that you mean, since * is Cursor's one wildcard; use that"
    return ""


def _allowlists(_: str, data: Any) -> Faults:
    for key in ("terminalAllowlist", "mcpAllowlist"):
        for number, item in enumerate(sequence(data.get(key))):
            if not isinstance(item, str) or item.partition("(")[0] in tokens.KINDS:
                yield (key, number), f"{item!r} matches nothing; this list takes plain text, with no KIND( ) around it"
            elif key == "mcpAllowlist" and ":" not in item:
                yield (key, number), f"{item!r} matches nothing; write server:tool, with * for any"


def _strings(entry: Any) -> Iterator[tuple[Place, str, str]]:
    """Each text of a server's entry, with its place and what stands before it."""
    yield from (((key,), "", entry[key]) for key in ("command", "url", "cwd", "envFile") if key in entry)
    listed = sequence(entry.get("args"))
    yield from ((("args", number), f"{['', *listed][number]} ", item) for number, item in enumerate(listed))
    for key in ("env", "headers", "auth"):
        yield from (((key, name), f"{name}: ", value) for name, value in mapping(entry.get(key)).items())


def _servers(path: str, data: Any) -> Faults:
    repository = git.find(real := os.path.realpath(path))
    is_tracked = repository is not None and repository.may_track(real)
    for name, entry in mapping(data.get("mcpServers")).items():
        entry = mapping(entry)
        words = map(str, (entry.get("command"), *sequence(entry.get("args"))))
        has_shell = any(arguments.program(word) in programs.SHELLS for word in words)
        for place, before, value in (each for each in _strings(entry) if isinstance(each[2], str)):
            where = f"{name}'s {' '.join(map(str, place))}"
            if (bare := re.search(r"\$([A-Z_][A-Z0-9_]+)\b", value)) and not (has_shell and place[0] == "args"):
                yield ("mcpServers", name, *place), f"in {where}, {bare[0]} is never expanded; write ${{env:{bare[1]}}}"
            elif is_tracked and "${" not in value and not redaction.redact(before + value).endswith(value):
                mend = "replace it with ${env:NAME}, and change the key"
                yield ("mcpServers", name, *place), f"{where} is a literal key in a file that git tracks; {mend}"
