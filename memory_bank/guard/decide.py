"""From a policy and a tool call to a decision."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from memory_bank.bank.layouts import user_instructions
from memory_bank.errors import MemoryBankError
from memory_bank.events import USUAL_SHELL, ToolCall
from memory_bank.guard import MODES, Decision
from memory_bank.guard.policy import Policy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memory_bank.guard.acts import Act
    from memory_bank.guard.effects import Effects

_STRICTNESS = ("", *MODES)
_TOKEN_KINDS = {"read": "Read", "search": "Read", "fetch": "WebFetch", "mcp": "Mcp"}


def decide(
    policy: Policy, call: ToolCall, *, agent: str = "", risk: str = "high", is_last_check: bool = True
) -> Decision:
    """The decision on a whole call. `risk` is low, medium or high.

    An MCP call is `ToolCall("mcp", name=..., server=..., arguments=...)`. Without `is_last_check`, one that names no
    server is denied only if it would be for every server.
    """
    concerns_builtins = call.kind in ("shell", "write", "delete") or (call.kind == "mcp" and bool(call.arguments))
    concerns_denials = any(kind == _TOKEN_KINDS.get(call.kind) for kind, _ in policy.denials)
    if not policy.sources and not concerns_builtins and not concerns_denials:
        return Decision()
    return overall(explain(policy, call, agent=agent, risk=risk, is_last_check=is_last_check))


def explain(
    policy: Policy, call: ToolCall, *, agent: str = "", risk: str = "high", is_last_check: bool = True
) -> "list[tuple[Act, Decision]]":
    """Each thing that the call does, with the decision on it. One check that breaks leaves the others in force."""
    steps = []
    faults: list[Exception] = []
    try:
        acts = _acts_of(policy, call, faults)
    except Exception as error:
        from memory_bank.guard.acts import of_tool

        steps.append(_unchecked(error) if isinstance(error, MemoryBankError) else _broken(error))
        acts = of_tool(call)  # a denial of the tool itself still holds

    judges: list[Callable[[Act], list[Decision]]] = [
        lambda act: _by_instructions(policy, call, act, is_last_check=is_last_check)
    ]
    if policy.builtins and any(act.kind in ("Shell", "Write") for act in acts):
        with _noting(faults):
            from memory_bank.guard import builtin

            judges.append(builtin.Builtins(policy, call).decisions)
    if policy.sources and acts:
        with _noting(faults):
            from memory_bank.guard import rules

            judges.append(rules.Rules(policy, agent=agent, risk=risk, is_last_check=is_last_check).decisions)

    for act in acts:
        decisions = []
        for judge in judges:
            with _noting(faults):
                decisions += judge(act)
        steps.append((act, strictest(decisions)))
    if faults:
        steps.append(_broken(faults[0]))
    return steps


@contextmanager
def _noting(faults: list[Exception]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        faults.append(error)


def _by_instructions(policy: Policy, call: ToolCall, act: "Act", *, is_last_check: bool) -> list[Decision]:
    found = []
    if any(kind == act.kind for kind, _ in policy.denials):
        from memory_bank.guard import instruction_rules

        found += instruction_rules.decisions(policy, act, is_last_check=is_last_check)
    if policy.guards_instructions and _may_change_instructions(call, act):
        from memory_bank.guard import instruction_changes

        found += instruction_changes.decisions(policy.bank, call, act)
    return found


def _may_change_instructions(call: ToolCall, act: "Act") -> bool:
    """Spares an ordinary edit the imports."""
    if act.kind == "Write":
        is_named = any("instruction" in path.lower() for path in act.words)
        return is_named or act.with_contents or os.path.islink(user_instructions())
    if act.kind == "Shell":
        from memory_bank.guard import arguments

        return bool(arguments.given_to_mb(act.words))
    return "supersedes" in call.arguments


def _acts_of(policy: Policy, call: ToolCall, faults: list[Exception]) -> "list[Act]":
    if call.kind != "shell":
        return _acts_of_tool(policy, call)

    from memory_bank.guard import screen

    may_be_powershell = (call.shell or USUAL_SHELL) == "powershell"
    if not screen.could_match(policy, call.command, is_bash=not may_be_powershell):
        return []
    if may_be_powershell:
        from memory_bank.guard import powershell

        acts = powershell.analyse(call.command, call.cwd or policy.project, _bash, may_be_bash=not call.shell)
        if acts is not None:
            return acts
    try:
        from memory_bank.guard import shell

        return shell.analyse(call.command, call.cwd or policy.project)
    except MemoryBankError:  # the command is past the limits
        raise
    except Exception as error:
        faults.append(error)

    from memory_bank.guard import plain_shell

    return plain_shell.analyse(call.command, call.cwd or policy.project)


def _bash(folder: str) -> "Effects":
    from memory_bank.guard import shell  # most PowerShell needs no parser of bash

    return shell.Walker(folder)


def _broken(error: Exception) -> "tuple[Act, Decision]":
    from memory_bank.capture import health
    from memory_bank.guard.acts import Act

    fault = health.describe(error)
    if isinstance(error, ImportError):
        fault = f"{error}; run `./install.sh` again"
    return Act("", (f"what the guard could not check: {fault}",)), Decision(fault=fault)


def _acts_of_tool(policy: Policy, call: ToolCall) -> "list[Act]":
    from memory_bank.guard import acts

    found = acts.of_tool(call)
    if call.kind == "mcp" and call.arguments:
        found += acts.of_mcp_arguments(call, policy.project)
    if call.kind == "search" and call.glob and (patterns := _restricted_reads(policy)):
        found += acts.of_glob(call, policy.project, patterns)
    return found


def _restricted_reads(policy: Policy) -> list[str]:
    tokens = [rule.token for source in policy.sources for rule in source.rules if rule.mode != "allow"]
    return [pattern for kind, pattern in (*tokens, *policy.denials) if kind == "Read"]


def _unchecked(error: MemoryBankError) -> "tuple[Act, Decision]":
    from memory_bank.guard.acts import Act

    reason = f"a rule may apply to this command, but it cannot be checked: {error}"
    return Act("", ("the whole command",)), Decision("ask", "built-in:unchecked", reason, "built-in")


def overall(steps: "list[tuple[Act, Decision]]") -> Decision:
    """The strictest decision of the steps. A call is allowed only if all that it does is."""
    decision = strictest([each for _, each in steps])
    has_unmatched_act = any(not each.mode and not act.is_implied for act, each in steps)
    if decision.mode == "allow" and has_unmatched_act:
        decision = Decision()
    questions = tuple(_question(act, each) for act, each in steps if each.mode == "ask")
    fault = next((each.fault for _, each in steps if each.fault), "")
    return decision._replace(fault=fault, questions=questions)


def _question(act: "Act", decision: Decision) -> tuple[str, str]:
    if act.kind in ("Shell", "Mcp"):  # the call itself names these
        return decision.rule, ""
    return decision.rule, act.words[-1]


def strictest(decisions: list[Decision]) -> Decision:
    """Of those that are equally strict, the first."""
    return max(decisions, key=lambda decision: _STRICTNESS.index(decision.mode), default=Decision())
