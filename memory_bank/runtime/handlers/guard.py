"""The policy, enforced before a tool runs. The error boundary fails open, so no fault may come between a decision and
its reply."""

from memory_bank import files
from memory_bank.bank import resolver
from memory_bank.bank.model import Bank
from memory_bank.events import Event, Reply, ToolCall
from memory_bank.guard import decide, policy
from memory_bank.hints import TYPE_CHECKING
from memory_bank.runtime import routing
from memory_bank.runtime.boundary import boundary

if TYPE_CHECKING:
    from memory_bank.hosts.protocol import Events as Host


def handle(event: Event, bank: Bank | None, host: "Host") -> Reply | None:
    call = event.tool
    if call is None:
        return None
    policies = _policies(event, call, bank)
    # An MCP call's server is named only at the gate.
    is_last_check = call.kind != "mcp" or not host.has_later_gate(event)
    verdicts = {decide.decide(each, call, agent=event.host, is_last_check=is_last_check): each for each in policies}
    decision = decide.strictest(list(verdicts))
    if decision.mode == "deny" or (decision.mode == "ask" and not host.has_later_gate(event)):
        return _stop(event, call, decision, verdicts[decision].project)
    return None


def _policies(event: Event, call: ToolCall, bank: Bank | None) -> list[policy.Policy]:
    """The workspace's policy holds wherever its agent reaches, and so does that of the project reached into."""
    root = _workspace_root(event, call)
    banks = {bank.path: bank} if bank else {}
    without_bank = []
    for folder in dict.fromkeys((root, call.cwd)):
        if not folder or (bank and bank.project == folder):
            continue
        found = None
        with boundary(event.name):
            found = resolver.resolve(folder, may_run_git=False)
        if found:
            banks.setdefault(found.path, found)
        elif folder == root:
            without_bank.append(policy.load(None, resolver.project_root(root)))
    policies = [policy.load(each, each.project) for each in banks.values()] + without_bank
    return policies or [policy.load(None, "")]


def _workspace_root(event: Event, call: ToolCall) -> str:
    place = routing.place_of(call)
    for root in event.roots:
        if files.is_within(place, root):
            return root
    return event.roots[0] if event.roots else place


def _stop(event: Event, call: ToolCall, decision: decide.Decision, project: str) -> Reply | None:
    from memory_bank.guard import audit, wording

    reply: Reply | None = Reply(decision="deny", reason=wording.denied(decision))
    outcome = decision.mode
    approval_id = ""
    if decision.mode == "ask":
        from memory_bank.guard import approvals

        with boundary(event.name):
            about = {"agent": event.host, "project": project, "checkpoint": event.name}
            outcome, approval = approvals.answer_for(decision, call, **about)
            approval_id = approval.id if approval else ""
            reply = _after_asking(decision, outcome, approval_id)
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


def _after_asking(decision: decide.Decision, outcome: str, approval_id: str) -> Reply | None:
    from memory_bank.guard import wording

    if outcome == "allow":
        return None
    if outcome == "deny":
        return Reply(decision="deny", reason=wording.needs_approval(decision, approval_id, "denied"))
    return Reply(decision="ask", reason=wording.needs_approval(decision, approval_id, "pending"))
