"""Approvals: the user's permission for one exact call, good once.

An approval is a file named `CALL.ID.STATE`. Its state changes by renaming, so of several racing callers exactly one
wins, and nobody takes a lock. Once used, its state is `used-EVENT-CHECKPOINT-CHECKPOINT…`: a digest of the id of the
event that used it, and each checkpoint that the call has passed.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress

from memory_bank import files, places
from memory_bank.errors import MemoryBankError
from memory_bank.events import ToolCall
from memory_bank.guard import Mode, audit, trust, wording
from memory_bank.guard.decide import Decision
from memory_bank.hints import Literal, NamedTuple, cast

LIFETIME_SECONDS = 3600
GATE = "gate"
_ONWARD_SECONDS = 300  # for a call to get from one checkpoint to the next, past the host's own prompt
_KEPT_SECONDS = 24 * 3600
_SHOWN_BYTES = 4000

State = Literal["pending", "approved", "denied", "used", "expired"]


class Approval(NamedTuple):
    id: str
    state: State
    expires: float
    agent: str
    action: str
    arguments: str
    rule: str
    project: str


class _Stored(NamedTuple):
    path: str
    approval: Approval
    server: str
    scope: str


def folder() -> str:
    return os.path.join(places.state_dir(), "approvals")


def request(call: ToolCall, *, agent: str = "", rule: str = "", project: str = "") -> Approval:
    """The open request for this call, made if there is none. Its state is pending, or denied if the user said no."""
    scope = _scope(agent, project)
    for stored in _for_call(call, project):
        if stored.approval.state in ("pending", "denied") and stored.scope == scope:
            return stored.approval

    _remove_old()
    arguments = ""
    if call.kind in ("mcp", "write"):
        arguments = json.dumps(dict(call.arguments), ensure_ascii=False)
    shown = {
        "agent": wording.storable(agent, _SHOWN_BYTES),
        "action": wording.storable(wording.action(call), _SHOWN_BYTES),
        "arguments": wording.storable(arguments, _SHOWN_BYTES),
        "rule": wording.storable(rule, _SHOWN_BYTES),
        "project": project,
    }
    identifier = os.urandom(4).hex()
    files.make_private_dir(folder())
    files.write_atomic(
        os.path.join(folder(), f"{_fingerprint(call, project)}.{identifier}.pending"),
        json.dumps({**shown, "server": call.server.lower(), "scope": scope}),
        mode=files.PRIVATE_FILE,
    )
    return Approval(identifier, "pending", time.time() + LIFETIME_SECONDS, **shown)


def consume(call: ToolCall, *, agent: str = "", project: str = "", checkpoint: str = GATE) -> Approval | None:
    """Use up this call's approval, if it has one.

    One call can pass several hooks and then the gate, and a host may deliver an event twice. So a used approval still
    holds once at each other checkpoint, and for a hook's event with the same id, until the gate has seen it.
    """
    event = ""
    if call.id and checkpoint != GATE:
        event = trust.digest(call.id)[:16]
    scope = _scope(agent, project)
    for _ in range(2):  # whoever loses a race looks again: the winner may have been this same call
        for stored in _for_call(call, project):
            if _use(stored, scope, event, checkpoint):
                return stored.approval._replace(state="used")
    return None


def _use(stored: _Stored, scope: str, event: str, checkpoint: str) -> bool:
    """Whether the approval holds at this checkpoint. If so, the checkpoint is added to its state."""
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


def answer_for(
    decision: Decision, call: ToolCall, *, agent: str, project: str, checkpoint: str = GATE
) -> tuple[Mode, Approval | None]:
    """What becomes of a call once the user's answers are counted, and the approval concerned."""
    if decision.mode != "ask":
        return decision.mode or "allow", None
    approval = consume(call, agent=agent, project=project, checkpoint=checkpoint)
    if approval:
        return "allow", approval
    approval = request(call, agent=agent, rule=decision.rule, project=project)
    if approval.state == "denied":
        return "deny", approval
    return "ask", approval


def answer(identifier: str, state: Literal["approved", "denied"]) -> Approval:
    """Record the user's answer. They can change it until the call is made."""
    identifier = identifier.strip().lower()
    stored = _find(identifier)
    approval = stored.approval
    if approval.state == "expired":
        raise MemoryBankError(f"request {identifier} has expired; have the agent make the call again")
    if approval.state == "used" or not _set_state(stored, state):
        raise MemoryBankError(f"request {identifier} has been used; have the agent make the call again")
    audit.record(
        agent=approval.agent,
        action=approval.action,
        rule=approval.rule,
        decision=state,
        project=approval.project,
        approval=identifier,
    )
    return approval._replace(state=state, expires=time.time() + LIFETIME_SECONDS)


def listed() -> list[Approval]:
    """The approvals of the last day, newest first."""
    return sorted((stored.approval for stored in _load()), key=lambda approval: -approval.expires)


def _fingerprint(call: ToolCall, project: str) -> str:
    """A digest of what every checkpoint sees alike. Some do not know an MCP tool's server: that is compared apart."""
    parts: list[object]
    if call.kind == "shell":
        parts = [call.command, os.path.realpath(call.cwd or project)]
    elif call.kind == "mcp":
        parts = [call.name, dict(call.arguments)]
    elif call.kind == "write":
        parts = [call.paths, dict(call.arguments)]
    else:
        parts = [call.paths, call.url]
    return trust.digest(json.dumps([call.kind, parts], sort_keys=True))


def _scope(agent: str, project: str) -> str:
    return trust.digest(json.dumps([agent, project]))


def _age(approval: Approval) -> float:
    """Seconds since its state last changed."""
    return time.time() - approval.expires + LIFETIME_SECONDS


def _set_state(stored: _Stored, state: str) -> bool:
    """False if another caller changed the state first."""
    stem = stored.path.rpartition(".")[0]
    try:
        os.utime(stored.path)
        os.rename(stored.path, f"{stem}.{state}")
    except FileNotFoundError:
        return False
    return True


def _find(identifier: str) -> _Stored:
    for stored in _load():
        if stored.approval.id == identifier:
            return stored
    raise MemoryBankError(f"there is no request {identifier[:40]!r}; `mb approvals` lists them")


def _for_call(call: ToolCall, project: str) -> Iterator[_Stored]:
    for stored in _load(_fingerprint(call, project)):
        if not stored.server or not call.server or stored.server == call.server.lower():
            yield stored


def _load(prefix: str = "") -> Iterator[_Stored]:
    for name in files.names_in(folder()):
        if not name.startswith(prefix) or name.count(".") != 2:
            continue
        try:
            stored = _read(name)
        except (FileNotFoundError, ValueError, TypeError, KeyError):  # renamed meanwhile, or damaged
            continue
        yield stored


def _read(name: str) -> _Stored:
    _, identifier, suffix = name.split(".")
    path = os.path.join(folder(), name)
    expires = os.path.getmtime(path) + LIFETIME_SECONDS
    row = json.loads(files.read_text(path))
    approval = Approval(
        id=identifier,
        state=_state(suffix, expires),
        expires=expires,
        agent=str(row["agent"]),
        action=str(row["action"]),
        arguments=str(row["arguments"]),
        rule=str(row["rule"]),
        project=str(row["project"]),
    )
    return _Stored(path, approval, row["server"], row["scope"])


def _state(suffix: str, expires: float) -> State:
    if suffix.startswith("used-"):
        return "used"
    if expires <= time.time():
        return "expired"
    return cast(State, suffix)


def _remove_old() -> None:
    for name in files.names_in(folder()):
        path = os.path.join(folder(), name)
        with suppress(FileNotFoundError):
            if time.time() - os.path.getmtime(path) > _KEPT_SECONDS:
                files.remove(path)
