"""Answering a call that the guard denies, asks about or could not check.

The error boundary fails open, so no fault may come between a denial and its reply. An approval is demanded only if
somebody can give it.
"""

import os
import shlex
from typing import TYPE_CHECKING, NamedTuple

from memory_bank import files, places
from memory_bank.bank.model import Bank
from memory_bank.chats import health, journal
from memory_bank.chats.injected import Marks
from memory_bank.errors import MemoryBankError
from memory_bank.events import Event, Reply, ToolCall
from memory_bank.guard import Decision, audit, wording
from memory_bank.runtime.boundary import boundary

if TYPE_CHECKING:
    from memory_bank.hosts.base import Host


class _Ruling(NamedTuple):
    outcome: str
    reply: Reply | None = None
    approval_id: str = ""
    fault: str = ""


def reply(
    event: Event, call: ToolCall, bank: Bank | None, host: "Host", decision: Decision, project: str, *, must_stop: bool
) -> Reply | None:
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
                chat=_chat(event),
            )
    fault = ruling.fault or decision.fault
    if not fault:
        return ruling.reply
    health.log_guard_fault(fault)
    return ruling.reply or _warning(event, bank, host, fault)


def _rule(event: Event, call: ToolCall, host: "Host", decision: Decision, project: str) -> _Ruling:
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
    from memory_bank.guard import approvals

    asker = approvals.Asker(event.host, project, _chat(event), event.name)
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


def _chat(event: Event) -> str:
    """A subagent's calls count as its parent's."""
    return journal.chat_key(event.main_chat_id) if event.main_chat_id else ""


def _approving_command() -> str:
    """An `mb` with which the user can answer. Raises if there is none."""
    if fault := health.unwritable_state():
        raise MemoryBankError(fault)
    # The bundle's `mb` is this Python with these paths, so it starts if these load.
    for module in ("main", "commands.guarding"):
        __import__(f"memory_bank.cli.{module}")
    if _is_package_installed() and not health.changed_python():
        return "mb"
    launcher = os.path.join(os.path.dirname(places.PACKAGE), "scripts", "mb")
    if os.name == "nt":
        from memory_bank.text import host_formats

        return host_formats.powershell_call([f"{launcher}.cmd"])
    return shlex.quote(launcher)


def _is_package_installed() -> bool:
    folders = places.baked().get("site_packages", ())
    return any(name.startswith("memory_bank") for folder in folders for name in files.names_in(folder))


def _warning(event: Event, bank: Bank | None, host: "Host", fault: str) -> Reply | None:
    """Once a chat. Later chats read it in their brief."""
    if not bank or bank.awaits_init or not host.carries_context(event.name):
        return None
    if bank.is_off("autoload_context") or not Marks(bank, _chat(event) or "none").claim("guard-fault"):
        return None
    return Reply(context=wording.fault_message(fault))
