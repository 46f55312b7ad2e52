"""The policy's word on each call, and its entry in the audit log."""

import time
from collections.abc import Awaitable, Callable
from functools import lru_cache

from mcp import MCPError

from memory_bank import errors
from memory_bank.bank import resolver
from memory_bank.bank.model import Bank
from memory_bank.events import ToolCall
from memory_bank.gate.upstream import Json
from memory_bank.guard import approvals, audit, decide, policy, wording
from memory_bank.text import frame

BLOCKED = -32003  # in JSON-RPC's range for a server's own errors
APPROVAL_KEY = "memory-bank/approval"


@lru_cache(maxsize=1)
def _place(project: str, _second: int) -> tuple[Bank | None, str]:
    """A bank seldom comes or goes, so a burst of calls looks for it once."""
    return resolver.resolve(project), resolver.project_root(project)


def policy_for(project: str, call: ToolCall | None = None, agent: str = "") -> policy.Policy:
    """Read for each request, so that an edit counts at once. Raises if it is broken."""
    try:
        found = policy.load(*_place(project, int(time.monotonic())))
        problems, place = found.problems, found.project
    except (errors.MemoryBankError, OSError) as error:
        problems, place = [errors.explain(error)], project
    if not problems:
        return found
    if call:
        audit.record(agent=agent, action=wording.action(call), rule="broken policy", decision="deny", project=place)
    lead = "Memory Bank's policy is broken, so the gate forwards nothing. Tell the user to run `mb policy check`."
    raise MCPError(BLOCKED, frame.wrap(lead, problems[0], 1000))


def risk_of(tool: Json) -> str:
    hints = tool.get("annotations") or {}
    return "low" if hints.get("readOnlyHint") is True else "medium" if hints.get("destructiveHint") is False else "high"


async def admit(project: str, call: ToolCall, agent: str, tools: Callable[[], Awaitable[Json]]) -> Json | None:
    """None to forward the call, or the result to give instead. Raises to block it."""
    try:
        rules, risk = policy_for(project, call, agent), "high"
        if any(rule.min_risk != "low" for source in rules.sources for rule in source.rules):
            risk = next((risk_of(tool) for tool in (await tools())["tools"] if tool["name"] == call.name), risk)
        decision = decide.decide(rules, call, agent=agent, risk=risk)
        outcome, approval = approvals.settle(decision, call, agent=agent, project=rules.project)
        identifier = approval.id if approval else ""
        about = {"agent": agent, "rule": decision.rule, "project": rules.project, "approval": identifier}
        audit.record(action=wording.action(call), decision=outcome, **about)
    except (errors.MemoryBankError, OSError) as error:
        raise MCPError(
            BLOCKED, f"The gate cannot keep its log, so it forwards nothing: {errors.explain(error)}"
        ) from None
    if outcome == "allow":
        return None
    reason = wording.needs_approval(decision, approval.id, approval.state) if approval else wording.denied(decision)
    if outcome == "deny":
        raise MCPError(BLOCKED, reason)
    meta = {APPROVAL_KEY: {"id": identifier, "state": "pending"}}
    return {"content": [{"type": "text", "text": reason}], "isError": True, "_meta": meta}
