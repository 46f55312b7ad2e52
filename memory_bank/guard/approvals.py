"""Approvals: the user's permission for one exact call, good once; or, as a grant, for a chat or an hour.

An approval is a file named `CALL.ID.STATE`. Its state changes by renaming, so of several racing callers exactly one
wins, and nobody takes a lock. Once used, its state is `used-EVENT-CHECKPOINT-CHECKPOINT…`: a digest of the id of the
event that used it, and each checkpoint that the call has passed. A grant's state is `chat` or `hour`.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple, cast

from memory_bank import files, places
from memory_bank.chats import health
from memory_bank.errors import MemoryBankError
from memory_bank.events import ToolCall
from memory_bank.guard import APPROVALS_FOLDER, Decision, Mode, audit, wording
from memory_bank.guard.policy_file import digest
from memory_bank.text.host_formats import mcp_name

LIFETIME_SECONDS = 3600
GATE = "gate"
_ONWARD_SECONDS = 300  # for a call to get from one checkpoint to the next, past the host's own prompt
_KEPT_SECONDS = 24 * 3600
_SHOWN_BYTES = 4000
_CHAT_SECONDS = _KEPT_SECONDS  # no host says reliably that a chat is over

Answer = Literal["approved", "denied", "chat", "hour", "revoked"]
State = Literal["pending", "approved", "denied", "chat", "hour", "revoked", "used", "expired"]
GRANTS = ("chat", "hour")
REVOCABLE = ("approved", *GRANTS)

_GRANT_DESCRIPTIONS = {
    "shell": "this very command, in the same folder",
    "mcp": "this tool, with any arguments that raise no other question",
    "write": "any edit of these files",
}


class Approval(NamedTuple):
    id: str
    state: State
    expires: float
    agent: str
    action: str
    arguments: str
    rule: str
    project: str
    chat: str = ""  # the one that asked, if that is known
    covers: str = ""  # what a grant would let through, in words; empty if it can be approved only once


class Asker(NamedTuple):
    agent: str
    project: str
    chat: str = ""
    checkpoint: str = GATE

    @property
    def scope(self) -> str:
        return digest(json.dumps([self.agent, self.project]))


class _Stored(NamedTuple):
    path: str
    approval: Approval
    server: str
    scope: str
    subject: str  # see `_grant_subject`


def folder() -> str:
    return os.path.join(places.state_dir(), APPROVALS_FOLDER)


def request(call: ToolCall, *, agent: str, rule: str, project: str) -> Approval:
    """Return the open request for a call that takes no grant, made if there is none. It is pending, or denied."""
    asker = Asker(agent, project)
    for approval in _earlier_requests(call, asker):
        if approval.state in ("pending", "denied"):
            return approval
    return _save_request(call, Decision("ask", rule), asker, "pending")


def consume(call: ToolCall, *, agent: str, project: str) -> Approval | None:
    """Use up the answer to a `request`, if it is yes."""
    return _consume(call, Asker(agent, project))


def _earlier_requests(call: ToolCall, asker: Asker) -> list[Approval]:
    return [stored.approval for stored in _requests_for_call(call, asker.project) if stored.scope == asker.scope]


def _save_request(call: ToolCall, decision: Decision, asker: Asker, state: str, *, covers: str = "") -> Approval:
    _remove_old()
    arguments = ""
    if call.kind in ("mcp", "write"):
        arguments = json.dumps(dict(call.arguments), ensure_ascii=False)
    shown = {
        "agent": wording.redact_and_clip(asker.agent, _SHOWN_BYTES),
        "action": wording.redact_and_clip(wording.describe_call(call), _SHOWN_BYTES),
        "arguments": wording.redact_and_clip(arguments, _SHOWN_BYTES),
        "rule": wording.redact_and_clip(decision.rule, _SHOWN_BYTES),
        "project": asker.project,
        "chat": asker.chat,
        "covers": covers,
    }
    subject = _grant_subject(call, decision, asker.project)
    identifier = os.urandom(4).hex()
    files.make_private_dir(folder())
    files.write_atomic(
        os.path.join(folder(), f"{_fingerprint(call, asker.project)}.{identifier}.{state}"),
        json.dumps({**shown, "server": mcp_name(call.server), "scope": asker.scope, "subject": subject}),
        mode=files.PRIVATE_FILE,
    )
    return Approval(identifier, "pending", time.time() + LIFETIME_SECONDS, **shown)


def _consume(call: ToolCall, asker: Asker) -> Approval | None:
    """Use up this call's approval, if it has one.

    One call can pass several hooks and then the gate, and a host may deliver an event twice. So a used approval still
    holds once at each other checkpoint, and for a hook's event with the same id, until the gate has seen it.
    """
    for _ in range(2):  # whoever loses a race looks again: the winner may have been this same call
        for stored in _requests_for_call(call, asker.project):
            if _pass_checkpoint(stored, asker.scope, _event_digest(call, asker), asker.checkpoint):
                return stored.approval._replace(state="used")
    return None


def _event_digest(call: ToolCall, asker: Asker) -> str:
    if call.id and asker.checkpoint != GATE:
        return digest(call.id)[:16]
    return ""


def _pass_checkpoint(stored: _Stored, scope: str, event: str, checkpoint: str) -> bool:
    """Return True if the approval holds at this checkpoint. If so, the checkpoint is added to its state."""
    approval = stored.approval
    if approval.state == "approved" and stored.scope == scope:
        return _set_state(stored, f"used-{event}-{checkpoint}")
    if approval.state != "used" or _age(approval) >= _ONWARD_SECONDS:
        return False

    state = stored.path.rpartition(".")[2]
    _, first_event, *passed = state.split("-")
    if event and event == first_event:
        return True
    if checkpoint in passed or GATE in passed:
        return False
    return _set_state(stored, f"{state}-{checkpoint}")


def apply_answers(decision: Decision, call: ToolCall, asker: Asker) -> tuple[Mode, Approval | None]:
    """Return the call's mode once the user's answers count, and the approval concerned. No approval beats a denial."""
    if decision.mode != "ask":
        return decision.mode or "allow", None
    if approval := _consume(call, asker):
        return "allow", approval

    earlier = _earlier_requests(call, asker)
    for approval in earlier:
        if approval.state == "denied":
            return "deny", approval
    if grant := _grant_for(call, decision, asker):
        if call.kind == "mcp" and asker.checkpoint != GATE:  # the gate comes next, and knows neither host nor chat
            _save_request(call, decision, asker, f"used-{_event_digest(call, asker)}-{asker.checkpoint}")
        return "allow", grant
    for approval in earlier:
        if approval.state == "pending" and approval.chat == asker.chat:
            return "ask", approval
    return "ask", _save_request(call, decision, asker, "pending", covers=_describe_grant(call, decision))


def _grant_for(call: ToolCall, decision: Decision, asker: Asker) -> Approval | None:
    subject = _grant_subject(call, decision, asker.project)
    for stored in _load_requests(states=GRANTS):
        grant = stored.approval
        is_in_force = grant.state == "hour" or (grant.state == "chat" and grant.chat == asker.chat)
        if is_in_force and stored.scope == asker.scope and stored.subject == subject:
            return grant
    return None


def record_answer(identifier: str, state: Answer) -> Approval:
    """Record the user's answer. They can change it until the call is made, and a grant until it ends."""
    stored = _find_request(identifier.strip().lower())
    approval = stored.approval
    _require_possible(approval, state)
    if approval.state == "used" or not _set_state(stored, state):
        raise MemoryBankError(f"request {approval.id} has been used; have the agent make the call again")
    try:
        _audit_answer(approval, state)
    except (MemoryBankError, OSError) as error:
        if state in GRANTS:
            _set_state(_find_request(approval.id), "pending")
            raise MemoryBankError(f"a grant needs the audit log, so approve the call once: {error}") from None
        health.log_guard_fault(f"the audit log lacks the answer to {approval.id}: {error}")
    return approval._replace(state=state, expires=time.time() + _lifetime(state))


def _require_possible(approval: Approval, state: Answer) -> None:
    if state == "revoked" and approval.state not in REVOCABLE:
        raise MemoryBankError(f"{approval.id} is {approval.state}, so there is nothing to revoke")
    if approval.state == "expired":
        raise MemoryBankError(f"request {approval.id} has expired; have the agent make the call again")
    if state in GRANTS and not approval.covers:
        raise MemoryBankError(f"request {approval.id} can be approved only once; leave out --{state}")
    if state == "chat" and not approval.chat:
        raise MemoryBankError(f"request {approval.id} names no chat, as none does at the gate; use --hour")


def _audit_answer(approval: Approval, state: Answer) -> None:
    audit.record(
        agent=approval.agent,
        action=approval.action,
        rule=approval.rule,
        decision="approved" if state in GRANTS else state,
        project=approval.project,
        approval=approval.id,
        grant=state if state in GRANTS else "",
    )


def list_recent() -> list[Approval]:
    """Return the approvals of the last day, newest first."""
    return sorted((stored.approval for stored in _load_requests()), key=lambda approval: -approval.expires)


def _fingerprint(call: ToolCall, project: str) -> str:
    """Return a digest of what every checkpoint sees alike.

    Some do not know an MCP tool's server: that is compared apart.
    """
    parts: list[object]
    if call.kind == "shell":
        parts = [call.command, os.path.realpath(call.cwd or project)]
    elif call.kind == "mcp":
        parts = [mcp_name(call.name), dict(call.arguments)]
    elif call.kind == "write":
        parts = [call.paths, dict(call.arguments)]
    elif call.glob:
        parts = [call.paths, call.glob]
    else:
        parts = [call.paths, call.url]
    return digest(json.dumps([call.kind, parts], sort_keys=True))


def _lifetime(state: str) -> int:
    return _CHAT_SECONDS if state == "chat" else LIFETIME_SECONDS


def _age(approval: Approval) -> float:
    """Return the seconds since the approval's state last changed."""
    return time.time() - approval.expires + LIFETIME_SECONDS


def _set_state(stored: _Stored, state: str) -> bool:
    """Rename the approval's file to the new state. Return False if another caller changed the state first."""
    stem = stored.path.rpartition(".")[0]
    try:
        os.utime(stored.path)
        files.replace(stored.path, f"{stem}.{state}")
    except FileNotFoundError:
        return False
    return True


def _find_request(identifier: str) -> _Stored:
    for stored in _load_requests():
        if stored.approval.id == identifier:
            return stored
    raise MemoryBankError(f"there is no request {identifier[:40]!r}; `mb approvals` lists them")


def _requests_for_call(call: ToolCall, project: str) -> Iterator[_Stored]:
    for stored in _load_requests(_fingerprint(call, project)):
        if not stored.server or not call.server or stored.server == mcp_name(call.server):
            yield stored


def _load_requests(prefix: str = "", *, states: tuple[str, ...] = ("",)) -> Iterator[_Stored]:
    for name in files.names_in(folder()):
        if not name.startswith(prefix) or not name.endswith(states) or name.count(".") != 2:
            continue
        try:
            stored = _read_request(name)
        except (MemoryBankError, OSError, ValueError, TypeError, KeyError):  # renamed meanwhile, or damaged
            continue
        yield stored


def _read_request(name: str) -> _Stored:
    _, identifier, suffix = name.split(".")
    path = os.path.join(folder(), name)
    expires = os.path.getmtime(path) + _lifetime(suffix)
    row = json.loads(files.read_text(path))
    shown = {field: str(row[field]) for field in Approval._fields[3:] if field in row}
    approval = Approval(identifier, _state_from_suffix(suffix, expires), expires, **shown)
    return _Stored(path, approval, row["server"], row["scope"], row.get("subject", ""))


def _state_from_suffix(suffix: str, expires: float) -> State:
    if suffix.startswith("used-"):
        return "used"
    if expires <= time.time():
        return "expired"
    return cast(State, suffix)


def _remove_old() -> None:
    for name in files.names_in(folder()):
        path = os.path.join(folder(), name)
        with suppress(OSError):
            if time.time() - os.path.getmtime(path) > _KEPT_SECONDS:
                files.remove(path)


def _describe_grant(call: ToolCall, decision: Decision) -> str:
    """Return what a grant would cover, in words, or "" if the call can be approved only once."""
    if decision.is_asked_each_time:
        return ""
    return _GRANT_DESCRIPTIONS.get(call.kind, "this same call")


def _grant_subject(call: ToolCall, decision: Decision, project: str) -> str:
    """Return a digest that is the same for all the calls which one grant covers."""
    parts: list[object]
    if call.kind == "shell":
        parts = [call.command, os.path.realpath(call.cwd or project)]
    elif call.kind == "mcp":
        parts = [mcp_name(call.server), mcp_name(call.name)]
    else:
        parts = [call.paths, call.url]
    return digest(json.dumps([call.kind, parts, sorted(set(decision.questions))]))


def erase_chat(key: str) -> int:
    """Delete a chat's approvals and its text in the audit log, and return how many entries lost their text."""
    # Not every approval that it used is its own: a grant for an hour may be another chat's.
    asked = (row for row in audit.stored_rows() if row.get("chat") == key and row.get("decision") == "ask")
    requests = {str(row["approval"]) for row in asked if row.get("approval")}
    requests.update(each.id for each in list_recent() if each.chat == key)
    for name in files.names_in(folder()):
        if requests.intersection(name.split(".")) or name.endswith(".tmp"):  # a killed writer's may be its too
            files.remove(os.path.join(folder(), name))
    return audit.erase_chat(key, requests)


def has_chat(key: str) -> bool:
    return any(row.get("chat") == key for row in audit.stored_rows())
