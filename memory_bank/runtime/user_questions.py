"""An `ask` from the user's handler, in a host that cannot be trusted to ask. It waits for `mb approvals`."""

from typing import TYPE_CHECKING

from memory_bank.bank import resolver
from memory_bank.events import Event, Reply
from memory_bank.guard import Decision
from memory_bank.runtime import enforcing, routing
from memory_bank.runtime.replies import Sourced

if TYPE_CHECKING:
    from memory_bank.hosts.base import Host

_APPROVABLE = ("preToolUse", "beforeShellExecution", "beforeMCPExecution", "beforeReadFile")


def settle(replies: list[Sourced], events: list[Event], host: "Host") -> list[Sourced]:
    """The replies with no `ask` left: the call is denied, unless the user has approved it."""
    if events[0].name not in _APPROVABLE:
        return replies
    asking = [each for each in replies if each.reply.decision == "ask"]
    decision = _as_decision(asking)
    settled = [Sourced(Reply(each.reply.context), each.source, each.bank, each.detail) for each in replies]
    for event in events:
        if event.tool is None:
            return replies
        # A checkpoint of its own, so that one approval answers both the policy and the handler.
        checkpoint = event._replace(name=f"{event.name}Handler")
        if answer := enforcing.reply(checkpoint, event.tool, None, host, decision, _project(event), must_stop=True):
            settled.append(Sourced(answer, "handler", detail=asking[0].detail))
    return settled


def _as_decision(asking: list[Sourced]) -> Decision:
    """A grant covers these very questions, so a handler that gives another reason asks again."""
    questions = tuple((f"handler:{each.detail}", each.reply.reason.strip() or "it asks about this") for each in asking)
    reasons = dict.fromkeys(reason for _, reason in questions)
    return Decision("ask", questions[0][0], "; ".join(reasons), "user", questions=questions)


def _project(event: Event) -> str:
    if bank := routing.Route(event).home:
        return bank.project
    return resolver.project_root(event.roots[0]) if event.roots else ""
