"""Answering a call that the guard or a user's handler denies or asks about, or that could not be checked.

The error boundary fails open, so no fault may come between a denial and its reply. An approval is demanded only if
somebody can give it.
"""

import os
import shlex
from typing import TYPE_CHECKING, NamedTuple

from memory_bank import files, places
from memory_bank.bank import resolver
from memory_bank.bank.model import Bank
from memory_bank.chats import health, journal
from memory_bank.chats.injected import Marks
from memory_bank.errors import MemoryBankError
from memory_bank.events import Event, Reply, ToolCall
from memory_bank.guard import Decision, audit, wording
from memory_bank.runtime import routing
from memory_bank.runtime.context import Sourced, boundary
from memory_bank.text import host_formats

if TYPE_CHECKING:
    from memory_bank.hosts.base import Host


_APPROVABLE = ("preToolUse", "beforeShellExecution", "beforeMCPExecution", "beforeReadFile")


class _Ruling(NamedTuple):
    outcome: str
    reply: Reply | None = None
    approval_id: str = ""
    fault: str = ""


def reply(
    event: Event, call: ToolCall, bank: Bank | None, host: "Host", decision: Decision, project: str, *, must_stop: bool
) -> Reply | None:
    """Return the reply to a call that must stop, and audit it. Any fault of the guard is logged and reported."""
    ruling = _Ruling("allow")
    if must_stop:
        ruling = _rule(event, call, host, decision, project)
        with boundary(event.name):
            audit.record(
                agent=event.host,
                action=wording.describe_call(call),
                rule=decision.rule,
                decision=ruling.outcome,
                project=project,
                approval=ruling.approval_id,
                call_id=call.id,
                chat=_chat_key(event),
            )
    fault = ruling.fault or decision.fault
    if not fault:
        return ruling.reply
    health.log_guard_fault(fault)
    return ruling.reply or _fault_warning(event, bank, host, fault)


def settle_questions(replies: list[Sourced], events: list[Event], host: "Host") -> list[Sourced]:
    """Return the replies with no `ask` left: the call is denied, unless the user has approved it."""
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
        if answer := reply(checkpoint, event.tool, None, host, decision, _project_of(event), must_stop=True):
            settled.append(Sourced(answer, "handler", detail=asking[0].detail))
    return settled


def _rule(event: Event, call: ToolCall, host: "Host", decision: Decision, project: str) -> _Ruling:
    """Deny a call or ask for its approval. If nobody can be asked, allow it and name the fault."""
    if decision.mode == "deny":
        return _Ruling("deny", Reply(decision="deny", reason=wording.denial_message(decision)))
    try:
        return _ask(event, call, host, decision, project)
    except Exception as error:
        fault = f"no approval could be asked for: {health.describe_error(error)}"
    if host.asks_user:
        return _Ruling("ask", Reply(decision="ask", reason=wording.prompt_message(decision)), fault=fault)
    return _Ruling("allow", fault=fault)


def _ask(event: Event, call: ToolCall, host: "Host", decision: Decision, project: str) -> _Ruling:
    """Return the ruling that the user's answer gives, or a request for approval if there is no answer yet."""
    from memory_bank.guard import approvals

    asker = approvals.Asker(event.host, project, _chat_key(event), event.name)
    outcome, approval = approvals.apply_answers(decision, call, asker)
    approval_id = approval.id if approval else ""
    if outcome == "allow":
        return _Ruling(outcome, None, approval_id)
    if outcome == "deny":
        reason = wording.approval_message(decision, approval_id, "denied")
        return _Ruling(outcome, Reply(decision="deny", reason=reason), approval_id)
    if host.asks_user:
        return _Ruling(
            outcome, Reply(decision="ask", reason=wording.approval_message(decision, approval_id)), approval_id
        )
    reason = wording.approval_message(decision, approval_id, mb=_approving_command())
    return _Ruling(outcome, Reply(decision="deny", reason=reason), approval_id)


def _chat_key(event: Event) -> str:
    """Return the key of the main chat, since a subagent's calls count as its parent's."""
    return journal.chat_key(event.main_chat_id) if event.main_chat_id else ""


def _approving_command() -> str:
    """Return an `mb` with which the user can answer, or raise if there is none."""
    if fault := health.unwritable_state():
        raise MemoryBankError(fault)
    # The bundle's `mb` is this Python with these paths, so it starts if these load.
    for module in ("main", "commands.guarding"):
        __import__(f"memory_bank.cli.{module}")
    if _is_package_installed() and not health.changed_python():
        return "mb"
    launcher = os.path.join(os.path.dirname(places.PACKAGE), "scripts", "mb")
    if os.name == "nt":
        return host_formats.powershell_call([f"{launcher}.cmd"])
    return shlex.quote(launcher)


def _is_package_installed() -> bool:
    folders = places.baked().get("site_packages", ())
    return any(name.startswith("memory_bank") for folder in folders for name in files.names_in(folder))


def _fault_warning(event: Event, bank: Bank | None, host: "Host", fault: str) -> Reply | None:
    """Return the warning that calls go unchecked, once a chat. Later chats read it in their brief."""
    if not bank or bank.awaits_init or not host.carries_context(event.name):
        return None
    if bank.is_off("autoload_context") or not Marks(bank, _chat_key(event) or "none").claim("guard-fault"):
        return None
    return Reply(context=wording.fault_message(fault))


def _as_decision(asking: list[Sourced]) -> Decision:
    """Return handlers' questions as the guard's decision. A grant covers these, so another reason asks again."""
    questions = tuple((f"handler:{each.detail}", each.reply.reason.strip() or "it asks about this") for each in asking)
    reasons = dict.fromkeys(reason for _, reason in questions)
    return Decision("ask", questions[0][0], "; ".join(reasons), "user", questions=questions)


def _project_of(event: Event) -> str:
    if bank := routing.Route(event).home:
        return bank.project
    return resolver.project_root(event.roots[0]) if event.roots else ""
