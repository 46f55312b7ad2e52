"""`mb policy export`: the policy, merged into Cursor's own files in forms that Cursor really matches."""

import os
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from memory_bank import files
from memory_bank.config_edits.json_edit import Document
from memory_bank.errors import MemoryBankError
from memory_bank.guard.cursor import permission_files, permission_forms
from memory_bank.guard.policy import Policy
from memory_bank.guard.policy_file import PolicyFile, Rule
from memory_bank.text.host_formats import parse_token

Lists = Mapping[tuple[str, ...], list[str]]

REPLACES = "a list in permissions.json replaces the allowlist in Cursor's settings, and locks its editor"


class Export(NamedTuple):
    added: dict[str, list[str]]  # by file
    left_out: list[str]
    wider: list[str]  # denials that reach further in Cursor


def export(policy: Policy, *, to_user: bool, with_allowlists: bool, dry_run: bool) -> Export:
    """The user's files get the user's policy alone: one project's rules must not reach the others."""
    if policy.problems:
        raise MemoryBankError(f"{policy.problems[0]}; nothing was exported")
    project = None if to_user else policy.project
    tokens: dict[str, list[str]] = {"allow": [], "deny": []}
    held = []
    left_out = []
    wider = []
    for source, rule in _rules(policy, project):
        if rule.mode == "ask":
            held.append(rule)
        try:
            forms = _forms(rule, source, policy.project, to_user=to_user)
        except permission_forms.NotExpressible as obstacle:
            left_out.append(f"{rule.mode} {rule.token}: {obstacle}")
            continue
        tokens[rule.mode] += [f"{rule.token.kind}({form})" for form in forms]
        if rule.mode == "deny":
            held.append(rule)
        if permission_forms.reaches_other_projects(rule, forms):
            wider.append(f"{rule.mode} {rule.token}: it also matches that name outside the project")
    permissions: Lists = {("permissions", mode): listed for mode, listed in tokens.items()}
    wanted = {permission_files.cli_file(project): permissions}
    if with_allowlists:
        wanted[permission_files.other_file("permissions.json", project)] = _allowlists(tokens["allow"], held)
    return Export(_write(wanted, project, dry_run=dry_run), left_out, wider)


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


def _forms(rule: Rule, source: PolicyFile, project: str, *, to_user: bool) -> list[str]:
    if obstacle := _obstacle(rule, source):
        raise permission_forms.NotExpressible(obstacle)
    return permission_forms.of_rule(rule, project, to_user=to_user)


def _obstacle(rule: Rule, source: PolicyFile) -> str:
    """Why a rule cannot be exported whatever its pattern, or ""."""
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
    return ""


def _allowlists(allowances: list[str], restrictions: list[Rule]) -> Lists:
    def allowed(kind: str) -> list[str]:
        return [token.pattern for token in map(parse_token, allowances) if token.kind == kind]

    held = [f"Do not run calls that match {rule.token} without asking." for rule in restrictions]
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
