"""Applying the rules of the policy files to an act."""

from memory_bank.guard import MODES, RISKS, Decision
from memory_bank.guard.acts import Act
from memory_bank.guard.policy import Policy
from memory_bank.guard.policy_file import PolicyFile, Rule
from memory_bank.text import globs
from memory_bank.text.host_formats import Token

_VERBS = {"allow": "allows", "ask": "asks the user about", "deny": "denies"}
_OWNERS = {"user": "user's", "bank": "project's"}


class Rules:
    """The rules that apply to one call, by its agent and its risk."""

    def __init__(self, policy: Policy, *, agent: str, risk: str, is_last_check: bool) -> None:
        if risk not in RISKS:
            risk = "high"
        self._project = policy.project
        self._is_last_check = is_last_check
        # Priority ranks a file's own rules only, so a bank can never outrank the user.
        self._ranked = {source: ranked(source.rules_in_force, agent.lower(), risk) for source in policy.sources}

    def decisions(self, act: Act) -> list[Decision]:
        """One for each file that has a rule for the act: that of its first such rule."""
        found = []
        for source, rules in self._ranked.items():
            for rule in rules:
                if self._matches(rule, act):
                    found.append(_decision(source, rule))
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
    """`**/` reaches outside the project in an exception, as it does in the denial."""
    if exception.kind in ("Read", "Write") and exception.pattern.startswith("**/"):
        return exception._replace(pattern=f"/{exception.pattern}")
    return exception


def ranked(rules: list[Rule], agent: str, risk: str) -> list[Rule]:
    """Return the rules whose conditions hold, by highest priority and then strictest mode."""
    rules = [
        rule
        for rule in rules
        if globs.matches_token(rule.agent, agent) and RISKS.index(risk) >= RISKS.index(rule.min_risk)
    ]
    return sorted(rules, key=lambda rule: (-rule.priority, -MODES.index(rule.mode)))


def _decision(source: PolicyFile, rule: Rule) -> Decision:
    reason = rule.reason or f"the {_OWNERS[source.owner]} policy {_VERBS[rule.mode]} {rule.token}"
    return Decision(rule.mode, rule.name, reason, source.owner)
