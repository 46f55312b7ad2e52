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
from memory_bank.ops.policy import cursor_files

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
    exported, left_out = [], []
    for source in (source for source in policy.sources if source.owner == "user" or project):
        for rule in source.rules:
            if obstacle := _obstacle(rule, source, project):
                left_out.append(f"{rule.mode} {rule.token}: {obstacle}")
            else:
                tokens[rule.mode] += (f"{rule.token.kind}({form})" for form in _forms(rule, project))
            exported += [rule] * (not obstacle or rule.mode == "ask")
    wanted: dict[str, Lists] = {
        cursor_files.cli_file(project): {("permissions", mode): tokens[mode] for mode in tokens}
    }
    if with_allowlists:
        wanted[cursor_files.other_file("permissions.json", project)] = _allowlists(exported)
    merged = {path: _merged(path, lists, project) for path, lists in wanted.items()}
    for path, (content, added) in merged.items():
        if added and not dry_run:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            files.write_atomic(path, content)
    return Export({path: added for path, (_, added) in merged.items()}, left_out)


def _is_relative(rule: Rule) -> bool:
    return rule.token.kind in ("Read", "Write") and not rule.token.pattern.startswith(("/", "~"))


def _obstacle(rule: Rule, source: PolicyFile, project: str | None) -> str:
    rivals = (each for each in source.rules if each.token.kind == rule.token.kind and each.mode != rule.mode)
    obstacles = {
        "Cursor's files cannot ask, so the hooks do": rule.mode == "ask",
        "Cursor has no conditions": (rule.agent, rule.min_risk) != ("*", "low"),
        "a rule of higher priority may override it": any(each.priority > rule.priority for each in rivals),
        "the file is not trusted; see `mb policy trust`": rule not in source.rules_in_force,
        "Cursor has no ? wildcard": rule.mode == "allow" and "?" in rule.token.pattern,
        "it is relative to a project": rule.mode == "allow" and _is_relative(rule) and not project,
    }
    return next((reason for reason, applies in obstacles.items() if applies), "")


def _forms(rule: Rule, project: str | None) -> Iterator[str]:
    """A denial may come out wider than ours, and an allowance never does."""
    kind, pattern = rule.token.kind, rule.token.pattern.replace("?", "*")
    if kind not in ("Read", "Write"):
        yield pattern
        yield from [pattern[2:]] * (kind == "WebFetch" and rule.mode == "deny" and pattern.startswith("*."))
        return
    pattern = pattern.rstrip("/") or "/*"
    if _is_relative(rule) and (rule.mode == "allow" or pattern.startswith("..")):
        pattern = matching.rooted(pattern, project or "")
    elif _is_relative(rule):
        pattern = f"**/{pattern.removeprefix('./').removeprefix('**/')}"
    # In Cursor `a/**/b` misses `a/b`, and a folder's name does not cover what is in it.
    for form in dict.fromkeys((pattern, pattern.replace("/**/", "/"))):
        yield form
        yield from [f"{form}/**"] * ("*" not in form.rpartition("/")[2])


def _allowlists(rules: list[Rule]) -> Lists:
    def allowed(kind: str) -> list[str]:
        return [rule.token.pattern for rule in rules if (rule.token.kind, rule.mode) == (kind, "allow")]

    held = [f"Do not run calls that match {rule.token} without asking." for rule in rules if rule.mode != "allow"]
    lists: Lists = {
        ("terminalAllowlist",): allowed("Shell"),
        ("mcpAllowlist",): allowed("Mcp"),
        ("autoRun", "block_instructions"): held,
    }
    return {place: items for place, items in lists.items() if items}  # an empty list would replace the user's too


def _merged(path: str, lists: Lists, project: str | None) -> tuple[str, list[str]]:
    document, added = Document(files.read_exact(files.unlinked(path) if project else path), path), []
    if not document.data and os.path.basename(path) == "cli-config.json":
        document.set(["version"], 1)
    for place, items in lists.items():
        present, above = document.get(place), document.get(place[:-1])
        if not isinstance(present, list | None) or not isinstance(above, dict | None):
            raise MemoryBankError(f"{path}: {'.'.join(place)} should be a list; correct it")
        if present is None:
            document.set(place, [])
        for item in (item for item in dict.fromkeys(items) if item not in (present or ())):
            document.append(place, item)
            added.append(f"{place[-1]}: {item}")
    return document.text, added
