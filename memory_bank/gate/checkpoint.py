"""Checking each call against the policy, and recording the decision in the audit log."""

import time
from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import Literal

from mcp import MCPError

from memory_bank import errors
from memory_bank.bank import resolver
from memory_bank.bank.model import Bank
from memory_bank.events import ToolCall
from memory_bank.gate.upstream import Json
from memory_bank.guard import approvals, audit, decide, policy, wording
from memory_bank.text import frame, host_formats

BLOCKED = -32003  # in JSON-RPC's range for a server's own errors
APPROVAL_KEY = "memory-bank/approval"

Risk = Literal["low", "medium", "high"]
ListTools = Callable[[], Awaitable[Json]]


async def admit(project: str, call: ToolCall, agent: str, list_tools: ListTools) -> Json | None:
    """None to forward the call, or the result to give instead. Raises to block it."""
    try:
        rules = policy_for(project, call, agent)
        risk = await _risk_of_call(rules, call, list_tools)
        decision = decide.decide(rules, call, agent=agent, risk=risk)
        if decision.fault and decision.mode != "deny":
            raise MCPError(
                BLOCKED, frame.wrap("The gate could not check this call. Tell the user.", decision.fault, 1000)
            )
        outcome, approval = approvals.answer_for(decision, call, approvals.Asker(agent, rules.project))
        approval_id = approval.id if approval else ""
        audit.record(
            agent=agent,
            action=wording.action(call),
            rule=decision.rule,
            decision=outcome,
            project=rules.project,
            approval=approval_id,
        )
    except (errors.MemoryBankError, OSError) as error:
        message = f"The gate cannot keep its log, so it forwards nothing: {errors.explain(error)}"
        raise MCPError(BLOCKED, message) from None

    if outcome == "allow":
        return None
    reason = wording.needs_approval(decision, approval.id, approval.state) if approval else wording.denied(decision)
    if outcome == "deny":
        raise MCPError(BLOCKED, reason)
    return {
        "content": [{"type": "text", "text": reason}],
        "isError": True,
        "_meta": {APPROVAL_KEY: {"id": approval_id, "state": "pending"}},
    }


async def admit_resource(project: str, uri: str, agent: str, list_tools: ListTools) -> None:
    """Raises to block the reading of a resource. One that is a file comes under the rules for reading it."""
    path = host_formats.file_uri_path(uri)
    if not path:
        policy_for(project)
        return
    waiting = await admit(project, ToolCall("read", paths=(path,)), agent, list_tools)
    if waiting:  # a resource has no error result
        raise MCPError(BLOCKED, waiting["content"][0]["text"], waiting["_meta"])


def policy_for(project: str, call: ToolCall | None = None, agent: str = "") -> policy.Policy:
    """The project's policy, read for each request so that an edit counts at once. Raises if it is broken."""
    try:
        bank, root = _locate(project, int(time.monotonic()))
        rules = policy.load(bank, root)
    except (errors.MemoryBankError, OSError) as error:
        problem = errors.explain(error)
    else:
        if not rules.problems:
            return rules
        problem = rules.problems[0]
        project = rules.project

    if call:
        audit.record(agent=agent, action=wording.action(call), rule="broken policy", decision="deny", project=project)
    lead = "Memory Bank's policy is broken, so the gate forwards nothing. Tell the user to run `mb policy check`."
    raise MCPError(BLOCKED, frame.wrap(lead, problem, 1000))


@lru_cache(maxsize=1)
def _locate(project: str, _second: int) -> tuple[Bank | None, str]:
    """The project's bank and root. A bank seldom comes or goes, so calls within one second look for it once."""
    return resolver.resolve(project), resolver.project_root(project)


async def _risk_of_call(rules: policy.Policy, call: ToolCall, list_tools: ListTools) -> Risk:
    """High, unless the upstream says otherwise. It is asked only when some rule depends on the answer."""
    if not _depends_on_risk(rules):
        return "high"
    listing = await list_tools()
    for tool in listing["tools"]:
        if tool["name"] == call.name:
            return risk_of(tool)
    return "high"


def _depends_on_risk(rules: policy.Policy) -> bool:
    return any(rule.min_risk != "low" for source in rules.sources for rule in source.rules)


def risk_of(tool: Json) -> Risk:
    hints = tool.get("annotations") or {}
    if hints.get("readOnlyHint") is True:
        return "low"
    if hints.get("destructiveHint") is False:
        return "medium"
    return "high"
