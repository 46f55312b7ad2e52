"""Choosing a session's mode and model among those that it advertises."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from acp import RequestError

from memory_bank.run.headless.wire import Message, part, parts, word

Send = Callable[[str, Message], Awaitable[Message]]
# Other agents' names for Cursor's modes. None of them is a mode that skips asking for permission.
_MODES = {"agent": ("agent", "build", "default", "code"), "plan": ("plan",), "ask": ("ask", "plan")}


class _Offer(NamedTuple):
    method: str
    fixed: Message
    key: str
    names: dict[str, str]  # by value
    current: str


def _offer(session: Message, subject: str) -> _Offer:
    """Config options are the present way; `modes` and `models` came before them."""
    for option in parts(session, "configOptions"):
        if subject in (word(option, "category"), word(option, "id")):
            flat = [item for group in parts(option, "options") for item in parts(group, "options") or [group]]
            names = {word(item, "value"): word(item, "name") for item in flat}
            fixed = {"configId": word(option, "id")}
            return _Offer("session/set_config_option", fixed, "value", names, word(option, "currentValue"))
    state, title = part(session, f"{subject}s"), subject.title()
    names = {word(item, "id", "modelId"): word(item, "name") for item in parts(state, f"available{title}s")}
    return _Offer(f"session/set_{subject}", {}, f"{subject}Id", names, word(state, f"current{title}Id"))


def _advertised(offer: _Offer, wanted: str) -> str:
    """The value to send verbatim. Cursor's carry parameters, as in `gpt-5[effort=high]`."""
    if wanted in offer.names:
        return wanted
    spellings = {value: (value, name, value.partition("[")[0]) for value, name in offer.names.items()}
    return next((value for value, names in spellings.items() if wanted.lower() in map(str.lower, names)), "")


async def apply(send: Send, session_id: str, session: Message, mode: str, model: str) -> list[str]:
    """Returns a warning for each choice that could not be made."""
    warnings = []
    for subject, wanted in (("mode", _MODES[mode]), ("model", (model,) if model else ())):
        offer = _offer(session, subject)
        value = next(filter(None, (_advertised(offer, name) for name in wanted)), "")
        fallback = f"using {offer.current or 'its default'}"
        if value:
            try:
                await send(offer.method, {"sessionId": session_id, **offer.fixed, offer.key: value})
            except RequestError as error:
                warnings.append(f"the agent refused the {subject} {value} ({error}); {fallback}")
        elif wanted and (offer.names or wanted != _MODES["agent"]):
            others = f" (it offers {', '.join(list(offer.names)[:12])})" if offer.names else ""
            warnings.append(f"the agent does not offer the {subject} {wanted[0]}{others}; {fallback}")
    return warnings
