"""The policy, enforced before a tool runs."""

from memory_bank import files
from memory_bank.bank import resolver
from memory_bank.bank.model import Bank
from memory_bank.chats import health
from memory_bank.events import Event, Reply, ToolCall
from memory_bank.guard import Decision, decide, policy
from memory_bank.runtime import routing
from memory_bank.runtime.boundary import boundary

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memory_bank.hosts.base import Host


def handle(event: Event, bank: Bank | None, host: "Host") -> Reply | None:
    call = event.tool
    if call is None:
        return None
    try:
        decision, project = _decide(event, call, bank, host)
    except Exception as error:
        decision, project = Decision(fault=health.describe_error(error)), ""
    must_stop = decision.mode == "deny" or (decision.mode == "ask" and not host.has_later_gate(event))
    if not must_stop and not decision.fault:
        return None

    from memory_bank.runtime import enforcing

    return enforcing.reply(event, call, bank, host, decision, project, must_stop=must_stop)


def _decide(event: Event, call: ToolCall, bank: Bank | None, host: "Host") -> tuple[Decision, str]:
    """The strictest decision of the policies in force, and the project whose policy gave it."""
    policies = _policies(event, call, bank)
    # An MCP call's server is named only at the gate.
    is_last_check = call.kind != "mcp" or not host.has_later_gate(event)
    verdicts = {decide.decide(each, call, agent=event.host, is_last_check=is_last_check): each for each in policies}
    decision = decide.strictest(list(verdicts))
    questions = tuple(question for each in verdicts for question in each.questions)
    fault = max(each.fault for each in verdicts)
    return decision._replace(questions=questions, fault=fault), verdicts[decision].project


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
