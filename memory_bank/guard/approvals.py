"""The user's leave for one exact call, good once.

An approval is a file named `CALL.ID.STATE`. Its state changes by renaming, so of several racing callers exactly one
wins, and nobody takes a lock.
"""

import json
import os
import time
from collections.abc import Iterator
from typing import NamedTuple

from memory_bank import files, places
from memory_bank.errors import MemoryBankError
from memory_bank.events import ToolCall
from memory_bank.guard import audit, trust, wording
from memory_bank.guard.decide import Decision

LIFETIME_SECONDS = 3600
GATE = "gate"
_ONWARD_SECONDS = 300  # for a call to get from one checkpoint to the next, past the host's own prompt
_KEPT_SECONDS = 24 * 3600
_SHOWN_BYTES = 4000


class Approval(NamedTuple):
    id: str
    state: str  # pending, approved, denied, used or expired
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
    for stored in _for_call(call, project):
        if stored.approval.state in ("pending", "denied") and stored.scope == _scope(agent, project):
            return stored.approval
    _sweep()
    shown = json.dumps(dict(call.arguments), ensure_ascii=False) if call.kind in ("mcp", "write") else ""
    texts = {"agent": agent, "action": wording.action(call), "arguments": shown, "rule": rule}
    row = {key: wording.storable(value, _SHOWN_BYTES) for key, value in texts.items()} | {"project": project}
    identifier = os.urandom(4).hex()
    files.make_private_dir(folder())
    files.write_atomic(
        os.path.join(folder(), f"{_fingerprint(call, project)}.{identifier}.pending"),
        json.dumps(row | {"server": call.server.lower(), "scope": _scope(agent, project)}),
        mode=files.PRIVATE_FILE,
    )
    return Approval(identifier, "pending", time.time() + LIFETIME_SECONDS, **row)


def consume(call: ToolCall, *, agent: str = "", project: str = "", checkpoint: str = GATE) -> Approval | None:
    """Use up this call's approval, if it has one.

    One call can pass several hooks and then the gate, and a host may deliver an event twice. So a used approval still
    holds once at each other checkpoint, and for a hook's event with the same id, until the gate has seen it.
    """
    call_mark = trust.digest(call.id)[:16] if call.id and checkpoint != GATE else ""
    for _ in range(2):  # whoever loses a race looks again: the winner may have been this same call
        for stored in _for_call(call, project):
            stem, _dot, state = stored.path.rpartition(".")
            if stored.approval.state == "approved" and stored.scope == _scope(agent, project):
                state = f"used-{call_mark}"
            elif stored.approval.state == "used" and _age(stored.approval) < _ONWARD_SECONDS:
                _used, first_mark, *passed = state.split("-")
                if call_mark and call_mark == first_mark:
                    return stored.approval
                if checkpoint in passed or GATE in passed:
                    continue
            else:
                continue
            if _move(stored.path, f"{stem}.{state}-{checkpoint}"):
                return stored.approval._replace(state="used")
    return None


def settle(
    decision: Decision, call: ToolCall, *, agent: str, project: str, checkpoint: str = GATE
) -> tuple[str, Approval | None]:
    """What becomes of a call, allow, ask or deny, once the user's answers are counted; and the approval concerned."""
    if decision.mode != "ask":
        return decision.mode or "allow", None
    if approval := consume(call, agent=agent, project=project, checkpoint=checkpoint):
        return "allow", approval
    approval = request(call, agent=agent, rule=decision.rule, project=project)
    return "deny" if approval.state == "denied" else "ask", approval


def answer(identifier: str, state: str) -> Approval:
    """The user's word, approved or denied. They can change it until the call is made."""
    identifier = identifier.strip().lower()
    stored = next((stored for stored in _load() if stored.approval.id == identifier), None)
    if stored is None:
        raise MemoryBankError(f"there is no request {identifier[:40]!r}; `mb approvals` lists them")
    approval = stored.approval
    if approval.state == "expired":
        raise MemoryBankError(f"request {identifier} has expired; have the agent make the call again")
    if approval.state == "used" or not _move(stored.path, f"{stored.path.rpartition('.')[0]}.{state}"):
        raise MemoryBankError(f"request {identifier} has been used; have the agent make the call again")
    about = {"agent": approval.agent, "action": approval.action, "rule": approval.rule, "project": approval.project}
    audit.record(**about, decision=state, approval=identifier)
    return approval._replace(state=state, expires=time.time() + LIFETIME_SECONDS)


def listed() -> list[Approval]:
    """Those of the last day, newest first."""
    return sorted((stored.approval for stored in _load()), key=lambda approval: -approval.expires)


def _fingerprint(call: ToolCall, project: str) -> str:
    """Only what every checkpoint sees alike. Some do not know an MCP tool's server, so that is compared apart."""
    parts: dict[str, object] = {
        "shell": [call.command, os.path.realpath(call.cwd or project)],
        "mcp": [call.name, dict(call.arguments)],
        "write": [call.paths, dict(call.arguments)],
    }
    return trust.digest(json.dumps([call.kind, parts.get(call.kind, [call.paths, call.url])], sort_keys=True))


def _scope(agent: str, project: str) -> str:
    return trust.digest(json.dumps([agent, project]))


def _age(approval: Approval) -> float:
    return time.time() - approval.expires + LIFETIME_SECONDS


def _move(path: str, target: str) -> bool:
    try:
        os.utime(path)
        os.rename(path, target)
    except FileNotFoundError:
        return False
    return True


def _for_call(call: ToolCall, project: str) -> Iterator[_Stored]:
    for stored in _load(_fingerprint(call, project)):
        if not stored.server or not call.server or stored.server == call.server.lower():
            yield stored


def _load(prefix: str = "") -> Iterator[_Stored]:
    for name in files.names_in(folder()):
        if not name.startswith(prefix) or name.count(".") != 2:
            continue
        path, (_, identifier, state) = os.path.join(folder(), name), name.split(".")
        try:
            expires, row = os.path.getmtime(path) + LIFETIME_SECONDS, json.loads(files.read_text(path))
            state = "used" if state.startswith("used-") else "expired" if expires <= time.time() else state
            approval = Approval(identifier, state, expires, *(str(row[field]) for field in Approval._fields[3:]))
            stored = _Stored(path, approval, row["server"], row["scope"])
        except (FileNotFoundError, ValueError, TypeError, KeyError):  # renamed meanwhile, or damaged
            continue
        yield stored


def _sweep() -> None:
    for name in files.names_in(folder()):
        path = os.path.join(folder(), name)
        try:
            if time.time() - os.path.getmtime(path) > _KEPT_SECONDS:
                files.remove(path)
        except FileNotFoundError:
            continue
