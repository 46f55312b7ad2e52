"""Choosing a session's mode and model among those that it advertises."""

from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple

from acp import RequestError

from memory_bank.hosts.acp import Message, object_at, objects_at, text_at
from memory_bank.run.job import Mode

Send = Callable[[str, Message], Awaitable[Message]]
_Subject = Literal["mode", "model"]
# What agents call each of our modes, best first. None of them is a mode that skips asking for permission.
_MODES: dict[Mode, tuple[str, ...]] = {
    "agent": ("agent", "build", "default", "code"),
    "plan": ("plan",),
    "ask": ("ask", "plan"),
}


class _Offer(NamedTuple):
    """The modes or the models of a session, and how to choose one."""

    subject: _Subject
    method: str
    fixed: Message  # what the request holds besides the choice
    key: str  # the request's field for the choice
    names: dict[str, str]  # by value
    current: str

    @property
    def fallback(self) -> str:
        return f"using {self.current or 'its default'}"


def _offer(session: Message, subject: _Subject) -> _Offer:
    """Config options are the present way; `modes` and `models` came before them."""
    for option in objects_at(session, "configOptions"):
        if subject in (text_at(option, "category"), text_at(option, "id")):
            return _config_offer(option, subject)
    state = object_at(session, f"{subject}s")
    available = objects_at(state, f"available{subject.title()}s")
    return _Offer(
        subject,
        method=f"session/set_{subject}",
        fixed={},
        key=f"{subject}Id",
        names={text_at(item, "id", "modelId"): text_at(item, "name") for item in available},
        current=text_at(state, f"current{subject.title()}Id"),
    )


def _config_offer(option: Message, subject: _Subject) -> _Offer:
    items = []
    for entry in objects_at(option, "options"):
        items += objects_at(entry, "options") or [entry]  # a group of values, or one value
    return _Offer(
        subject,
        method="session/set_config_option",
        fixed={"configId": text_at(option, "id")},
        key="value",
        names={text_at(item, "value"): text_at(item, "name") for item in items},
        current=text_at(option, "currentValue"),
    )


def _advertised(offer: _Offer, wanted: str) -> str:
    """The value to send verbatim. It may carry parameters, as in `gpt-5[effort=high]`."""
    if wanted in offer.names:
        return wanted
    for value, name in offer.names.items():
        spellings = (value, name, value.partition("[")[0])
        if wanted.lower() in map(str.lower, spellings):
            return value
    return ""


async def _choose(send: Send, session_id: str, offer: _Offer, wanted: tuple[str, ...]) -> str:
    """Choose the first of these names that is on offer. Returns a warning, or nothing."""
    values = (_advertised(offer, name) for name in wanted)
    value = next(filter(None, values), "")
    if not value:
        missing = f"the agent does not offer the {offer.subject} {wanted[0]}"
        if offer.names:
            missing += f" (it offers {', '.join(list(offer.names)[:12])})"
        return f"{missing}; {offer.fallback}"
    try:
        await send(offer.method, {"sessionId": session_id, **offer.fixed, offer.key: value})
    except RequestError as error:
        return f"the agent refused the {offer.subject} {value} ({error}); {offer.fallback}"
    return ""


async def apply(send: Send, session_id: str, session: Message, mode: Mode, model: str) -> list[str]:
    """Returns a warning for each choice that could not be made."""
    warnings = []
    modes = _offer(session, "mode")
    if modes.names or mode != "agent":  # an agent with no modes is always in agent mode
        warnings.append(await _choose(send, session_id, modes, _MODES[mode]))
    if model:
        warnings.append(await _choose(send, session_id, _offer(session, "model"), (model,)))
    return [warning for warning in warnings if warning]
