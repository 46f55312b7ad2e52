"""From a policy and a tool call to a decision."""

from typing import NamedTuple

from memory_bank.errors import MemoryBankError
from memory_bank.events import ToolCall
from memory_bank.guard import acts, matching
from memory_bank.guard.acts import Act
from memory_bank.guard.policy import Policy
from memory_bank.guard.policy_file import MODES, RISKS, PolicyFile, Rule
from memory_bank.guard.tokens import glob

_STRICTNESS = ("", *MODES)
_VERBS = {"allow": "allows", "ask": "asks the user about", "deny": "denies"}


class Decision(NamedTuple):
    """`rule` and `reason` may be a cloned bank's words: tell them to a model through `wording`."""

    mode: str = ""  # allow, ask, deny, or "" where no rule matches
    rule: str = ""
    reason: str = ""
    source: str = ""  # user, bank or built-in


def decide(
    policy: Policy, call: ToolCall, *, agent: str = "", risk: str = "high", is_last_check: bool = True
) -> Decision:
    """An MCP call is `ToolCall("mcp", name=..., server=..., arguments=...)`. `risk` is low, medium or high.

    Without `is_last_check`, an MCP call that names no server is denied only if it would be for every server.
    """
    return overall(explain(policy, call, agent=agent, risk=risk, is_last_check=is_last_check))


def explain(
    policy: Policy, call: ToolCall, *, agent: str = "", risk: str = "high", is_last_check: bool = True
) -> list[tuple[Act, Decision]]:
    """Each thing that the call does, with the decision on it."""
    level = RISKS.index(risk if risk in RISKS else "high")
    ranked = {source: _ranked(source, agent.lower(), level) for source in policy.sources}
    try:
        found = _shell_acts(policy, call) if call.kind == "shell" else acts.of_tool(call)
    except MemoryBankError as error:
        reason = f"a rule may apply to this command, but it cannot be checked: {error}"
        return [(Act("", ("the whole command",)), Decision("ask", "built-in:unchecked", reason, "built-in"))]
    steps, builtins = [], None
    if policy.builtins and any(act.kind in ("Shell", "Write") for act in found):
        from memory_bank.guard.builtin import Builtins

        builtins = Builtins(policy, call)
    for act in found:
        objections = builtins.objections(act) if builtins else ()
        verdicts = [Decision("deny", f"built-in:{name}", reason, "built-in") for name, reason in objections]
        verdicts += [_verdict(source, rules, act, policy.project, is_last_check) for source, rules in ranked.items()]
        steps.append((act, strictest(verdicts)))
    return steps


def _shell_acts(policy: Policy, call: ToolCall) -> list[Act]:
    from memory_bank.guard import screen

    if not screen.could_match(policy, call.command):
        return []
    try:
        from memory_bank.guard import shell

        return shell.analyse(call.command, call.cwd or policy.project)
    except ImportError as error:
        raise MemoryBankError(f"{error}; install Memory Bank again") from None


def overall(steps: list[tuple[Act, Decision]]) -> Decision:
    """A call is allowed only if all that it does is."""
    decision = strictest([decision for _, decision in steps])
    is_partial = any(not each.mode and not act.is_implied for act, each in steps)
    return Decision() if decision.mode == "allow" and is_partial else decision


def strictest(decisions: list[Decision]) -> Decision:
    return max(decisions, key=lambda decision: _STRICTNESS.index(decision.mode), default=Decision())


def _ranked(source: PolicyFile, agent: str, level: int) -> list[Rule]:
    """Priority ranks a file's own rules only, so a bank can never outrank the user."""
    rules = [rule for rule in source.rules_in_force if glob(rule.agent, agent) and level >= RISKS.index(rule.min_risk)]
    return sorted(rules, key=lambda rule: (-rule.priority, -MODES.index(rule.mode)))


def _verdict(source: PolicyFile, rules: list[Rule], act: Act, project: str, is_last_check: bool) -> Decision:
    for rule in rules:
        if rule.token.kind == act.kind and _matches(rule, act, project, is_last_check):
            owner = "project's" if source.owner == "bank" else "user's"
            reason = rule.reason or f"the {owner} policy {_VERBS[rule.mode]} {rule.token}"
            return Decision(rule.mode, rule.name, reason, source.owner)
    return Decision()


def _matches(rule: Rule, act: Act, project: str, is_last_check: bool) -> bool:
    pattern, widely = rule.token.pattern, rule.mode != "allow"
    if act.kind == "Shell":
        from memory_bank.guard import command_match

        return command_match.covers(pattern, act.words, widely=widely)
    if act.kind == "WebFetch":
        return matching.covers_host(pattern, act.words[0], widely=widely)
    if act.kind == "Mcp":
        # Mcp(db:drop_*) may well mean this drop_table; Mcp(db:*) must not stop every tool of every server.
        names_tool = bool(matching.server_and_tool(pattern)[1].strip("*"))
        if_unnamed = widely and names_tool if is_last_check else not widely
        return matching.covers_tool(pattern, act.words[0], act.words[1], if_unnamed=if_unnamed)
    return matching.covers_path(pattern, project, act.words, widely=widely, with_contents=act.with_contents)
