"""The policy, enforced before a tool runs. The error boundary fails open, so no fault may come between a decision and
its reply."""

import json
import os
import re

from memory_bank import files, places
from memory_bank.bank import resolver
from memory_bank.bank.model import Bank
from memory_bank.events import Event, Reply, ToolCall
from memory_bank.guard import decide, policy
from memory_bank.runtime.boundary import boundary

_CURSOR_GATES = {"shell": "beforeShellExecution", "mcp": "beforeMCPExecution"}


def handle(event: Event, bank: Bank | None) -> Reply | None:
    if (call := event.tool) is None:
        return None
    policies = _policies(event, call, bank)
    if not any(each.sources or each.builtins for each in policies):
        return None
    # An MCP call's server is named only at the gate.
    is_last_check = call.kind != "mcp" or not _gate_follows(event, call)
    verdicts = {decide.decide(each, call, agent=event.host, is_last_check=is_last_check): each for each in policies}
    decision = decide.strictest(list(verdicts))
    if decision.mode == "deny" or (decision.mode == "ask" and not _gate_follows(event, call)):
        return _stop(event, call, decision, verdicts[decision].project)
    return None


def _policies(event: Event, call: ToolCall, bank: Bank | None) -> list[policy.Policy]:
    """The workspace's policy holds wherever its agent reaches, and so does that of the project reached into."""
    place = os.path.dirname(call.paths[0]) if call.paths else call.cwd
    root = next((root for root in event.roots if files.is_within(place, root)), "".join(event.roots[:1]) or place)
    banks = {bank.path: bank} if bank else {}
    rootless = []
    for folder in dict.fromkeys(filter(None, (root, call.cwd))):
        if bank is None or bank.project != folder:
            found = None
            with boundary(event.name):
                found = resolver.resolve(folder)
            if found:
                banks.setdefault(found.path, found)
            elif folder == root:
                rootless.append(policy.load(None, resolver.project_root(root)))
    return [policy.load(each, each.project) for each in banks.values()] + rootless or [policy.load(None, "")]


def _gate_follows(event: Event, call: ToolCall) -> bool:
    """Whether Cursor will bring this call to a gate of ours, which knows more and can ask.

    Only the user's own file is believed: a project's may not be loaded at all.
    """
    if (event.host, event.name) != ("cursor", "preToolUse") or call.kind not in _CURSOR_GATES:
        return False
    gate = _CURSOR_GATES[call.kind]
    try:
        text = (files.read_bytes(os.path.join(places.agent_dir("cursor"), "hooks.json")) or b"").decode()
        if f"{gate}.py" not in text:
            return False
        entries = json.loads(re.sub(r"(?s)//[^\n]*|/\*.*?\*/", "", text) if "//" in text or "/*" in text else text)
        return any("memory-bank" in each["command"] and "matcher" not in each for each in entries["hooks"][gate])
    except Exception:  # in doubt, the call is decided here
        return False


def _stop(event: Event, call: ToolCall, decision: decide.Decision, project: str) -> Reply | None:
    from memory_bank.guard import audit, wording

    reply: Reply | None = Reply(decision="deny", reason=wording.denied(decision))
    outcome, approval_id = decision.mode, ""
    if decision.mode == "ask":
        from memory_bank.guard import approvals

        with boundary(event.name):
            about = {"agent": event.host, "project": project, "checkpoint": event.name}
            outcome, approval = approvals.settle(decision, call, **about)
            approval_id = approval.id if approval else ""
            reason = wording.needs_approval(decision, approval_id, "denied" if outcome == "deny" else "pending")
            reply = (
                None if outcome == "allow" else Reply(decision="deny" if outcome == "deny" else "ask", reason=reason)
            )
    with boundary(event.name):
        audit.record(
            agent=event.host,
            action=wording.action(call),
            rule=decision.rule,
            decision=outcome,
            project=project,
            approval=approval_id,
            call_id=call.id,
        )
    return reply
