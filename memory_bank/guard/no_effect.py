"""For `mb policy check`: rules that are well formed and still do nothing, each with what would work."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress

from memory_bank import files, places
from memory_bank.errors import MemoryBankError
from memory_bank.guard import MODES, command_match, matching, rules
from memory_bank.guard.acts import Act
from memory_bank.guard.policy import FILE, MAX_POLICY_BYTES, Policy, user_file
from memory_bank.guard.policy_file import FENCE, PolicyFile, Rule
from memory_bank.text import host_formats

_ANYTHING = "\x01\x02\x01"  # text that only a wildcard matches
_PROJECT_PAGES = ("AGENTS.md", "CLAUDE.md", "policy.md")


def findings(policy: Policy) -> Iterator[tuple[str, str]]:
    """Each is a file's path and a message."""
    for source in policy.sources:
        for rule in source.rules:
            if rule.mode != "deny" and (cause := _overridden(policy, source, rule)):
                yield source.path, f"{source.path}: {rule.mode} {rule.token} has no effect, since {cause}"
    in_files = {(rule.mode, rule.token) for source in policy.sources for rule in source.rules}
    for page, proper_place in _pages(policy):
        if any((rule.mode, rule.token) not in in_files for rule in _fenced_rules(page)):
            fix = f"put the JSON, without the fence, in {proper_place}"
            yield page, f"{page}: a policy inside a Markdown fence has no effect; {fix}"


def _overridden(policy: Policy, source: PolicyFile, rule: Rule) -> str:
    """What beats the rule on every call that it matches, and the remedy; or ""."""
    samples = _samples(rule.token, policy.project)

    def covered(kind: str, pattern: str) -> list[bool]:
        return [act.is_covered_by(kind, pattern, policy.project, widely=True, is_last_check=True) for act in samples]

    for kind, pattern in policy.denials:
        if all(covered(kind, pattern)):
            return f"an instruction denies {kind}({pattern}); save that instruction again with a narrower denial"
    for other in sorted(policy.sources, key=lambda each: each is source):  # no priority helps against another file
        candidates = rules.ranked(other.rules, rule.agent, rule.min_risk)
        rival = next((each for each in candidates if any(covered(*each.token))), None)
        # One with exceptions may leave some of the rule's calls alone.
        if not rival or rival.exceptions or MODES.index(rival.mode) <= MODES.index(rule.mode):
            continue
        if not all(covered(*rival.token)):
            continue
        if other is not source:
            return (
                f"{rival.mode} {rival.token} in {other.path} covers it, and between files the stricter wins; "
                f'list it under "except" in that rule, or add to that file\'s {_exception(rule, rival)}'
            )
        return (
            f'{rival.mode} {rival.token} covers it; make that a named rule with "except": ["{rule.token}"], '
            f"or move this one to {_exception(rule, rival)}"
        )
    return ""


def _exception(rule: Rule, rival: Rule) -> str:
    fields = {"action": str(rule.token), "mode": rule.mode, "priority": rival.priority + 1}
    return f'"rules": [{json.dumps(fields, ensure_ascii=False)}]'


def _samples(token: host_formats.Token, project: str) -> list[Act]:
    """Calls at the edges of what a token matches. A rule that covers them all covers the token."""
    kind, pattern = token
    if kind == "Shell":
        return [Act(kind, tuple(command.split())) for command in _sample_commands(pattern)]
    if kind == "Mcp":
        return [Act(kind, matching.server_and_tool(_filled(pattern)))]
    if kind == "WebFetch":
        return [Act(kind, (_filled(pattern).lower(),))]
    path = matching.rooted(pattern, project)
    return [Act(kind, matching.spellings(_filled(each))) for each in (path, path.replace("/**/", "/"))]


def _sample_commands(pattern: str) -> Iterator[str]:
    for program, leading, rest in command_match.readings(pattern):
        start = " ".join([program, *leading])
        if ":-" in start:  # `db:drop` may be one word, but `push:-f` is not meant as one
            continue
        if rest is None:
            yield _filled(start)
            yield _filled(f"{start} *")
        else:
            yield _filled(f"{start} {rest}")
            yield _filled(f"{start} {rest.rstrip('*')}")


def _filled(pattern: str) -> str:
    return pattern.replace("*", _ANYTHING).replace("?", _ANYTHING[0])


def _pages(policy: Policy) -> Iterator[tuple[str, str]]:
    """Markdown files in which someone may have put a policy, each with the place where it would count."""
    proper_place = user_file()
    yield from ((page, proper_place) for page in _markdown_in(places.config_dir()))
    if policy.bank:
        proper_place = os.path.join(policy.bank.path, FILE)
        log = os.path.join(policy.bank.path, policy.bank.layout.log)  # it tells of the past, and cannot be changed
        yield from ((page, proper_place) for page in _markdown_in(policy.bank.path) if page != log)
    if policy.project:
        yield from ((os.path.join(policy.project, name), proper_place) for name in _PROJECT_PAGES)


def _markdown_in(folder: str) -> list[str]:
    with suppress(OSError):
        return [os.path.join(folder, name) for name in sorted(os.listdir(folder)) if name.lower().endswith(".md")]
    return []


def _fenced_rules(page: str) -> list[Rule]:
    try:
        blocks = re.split(FENCE, files.read_text(page, MAX_POLICY_BYTES))[1::2]
    except (MemoryBankError, OSError):
        return []
    # Hosts' own settings have a "permissions" object too, with tokens that we do not know.
    sources = [PolicyFile(page, "bank", block) for block in blocks]
    return [rule for source in sources if not source.problems for rule in source.rules]
