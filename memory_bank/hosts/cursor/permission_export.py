"""`mb policy export`: the policy, merged into Cursor's own files in forms that Cursor really matches."""

import os
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from memory_bank import files
from memory_bank.config_edits.json_edit import Document
from memory_bank.errors import MemoryBankError
from memory_bank.guard import matching
from memory_bank.guard.policy import Policy
from memory_bank.guard.policy_file import PolicyFile, Rule
from memory_bank.hosts.cursor import permission_files

Lists = Mapping[tuple[str, ...], list[str]]

REPLACES = "a list in permissions.json replaces the allowlist in Cursor's settings, and locks its editor"


class Export(NamedTuple):
    added: dict[str, list[str]]  # by file
    left_out: list[str]


def export(policy: Policy, *, to_user: bool, with_allowlists: bool, dry_run: bool) -> Export:
    """The user's files get the user's policy alone: one project's rules must not reach the others."""
    if policy.problems:
        raise MemoryBankError(f"{policy.problems[0]}; nothing was exported")
    project = None if to_user else policy.project
    tokens: dict[str, list[str]] = {"allow": [], "deny": []}
    exported = []
    left_out = []
    for source, rule in _rules(policy, project):
        obstacle = _obstacle(rule, source, project)
        if obstacle:
            left_out.append(f"{rule.mode} {rule.token}: {obstacle}")
        else:
            tokens[rule.mode] += [f"{rule.token.kind}({form})" for form in _forms(rule, project)]
        if not obstacle or rule.mode == "ask":
            exported.append(rule)
    permissions: Lists = {("permissions", mode): listed for mode, listed in tokens.items()}
    wanted = {permission_files.cli_file(project): permissions}
    if with_allowlists:
        wanted[permission_files.other_file("permissions.json", project)] = _allowlists(exported)
    return Export(_write(wanted, project, dry_run=dry_run), left_out)


def _rules(policy: Policy, project: str | None) -> Iterator[tuple[PolicyFile, Rule]]:
    for source in policy.sources:
        if source.owner == "user" or project:
            for rule in source.rules:
                yield source, rule


def _write(wanted: Mapping[str, Lists], project: str | None, *, dry_run: bool) -> dict[str, list[str]]:
    """Returns what was added to each file. All are merged before any is written."""
    merged = {path: _merged(path, lists, project) for path, lists in wanted.items()}
    for path, (content, added) in merged.items():
        if added and not dry_run:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            files.write_atomic(path, content)
    return {path: added for path, (_, added) in merged.items()}


def _is_relative(rule: Rule) -> bool:
    return rule.token.kind in ("Read", "Write") and not rule.token.pattern.startswith(("/", "~"))


def _obstacle(rule: Rule, source: PolicyFile, project: str | None) -> str:
    """Why a rule cannot be exported, or ""."""
    if rule.mode == "ask":
        return "Cursor's files cannot ask, so the hooks do"
    if rule.agent != "*" or rule.min_risk != "low":
        return "Cursor has no conditions"
    if rule.exceptions:
        return "Cursor has no exceptions"
    rivals = [each for each in source.rules if each.token.kind == rule.token.kind and each.mode != rule.mode]
    if any(rival.priority > rule.priority for rival in rivals):
        return "a rule of higher priority may override it"
    if rule not in source.rules_in_force:
        return "the file is not trusted; see `mb policy trust`"
    if rule.mode == "allow" and "?" in rule.token.pattern:
        return "Cursor has no ? wildcard"
    if rule.mode == "allow" and _is_relative(rule) and not project:
        return "it is relative to a project"
    return ""


def _forms(rule: Rule, project: str | None) -> list[str]:
    """A denial may come out wider than ours, and an allowance never does."""
    pattern = rule.token.pattern.replace("?", "*")
    if rule.token.kind in ("Read", "Write"):
        return _path_forms(rule, pattern.rstrip("/") or "/*", project)
    if rule.token.kind == "WebFetch" and rule.mode == "deny" and pattern.startswith("*."):
        return [pattern, pattern.removeprefix("*.")]
    return [pattern]


def _path_forms(rule: Rule, pattern: str, project: str | None) -> list[str]:
    if _is_relative(rule) and (rule.mode == "allow" or pattern.startswith("..")):
        pattern = matching.rooted(pattern, project or "")
    elif _is_relative(rule):
        pattern = f"**/{pattern.removeprefix('./').removeprefix('**/')}"
    # In Cursor `a/**/b` misses `a/b`, and a folder's name does not cover what is in it.
    forms = []
    for form in dict.fromkeys((pattern, pattern.replace("/**/", "/"))):
        forms.append(form)
        if "*" not in form.rpartition("/")[2]:
            forms.append(f"{form}/**")
    return forms


def _allowlists(rules: list[Rule]) -> Lists:
    def allowed(kind: str) -> list[str]:
        return [rule.token.pattern for rule in rules if rule.token.kind == kind and rule.mode == "allow"]

    held = [f"Do not run calls that match {rule.token} without asking." for rule in rules if rule.mode != "allow"]
    lists: Lists = {
        ("terminalAllowlist",): allowed("Shell"),
        ("mcpAllowlist",): allowed("Mcp"),
        ("autoRun", "block_instructions"): held,
    }
    return {place: items for place, items in lists.items() if items}  # an empty list would replace the user's too


def _merged(path: str, lists: Lists, project: str | None) -> tuple[str, list[str]]:
    """The file's new text, and what was added to it."""
    if project:
        files.unlinked(path)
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
