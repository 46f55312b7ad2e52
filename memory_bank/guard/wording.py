"""How a call is named in the log, and what a model is told when it is stopped."""

from memory_bank import text
from memory_bank.events import ToolCall
from memory_bank.guard.decide import Decision
from memory_bank.text import frame, redaction

_QUOTED_BYTES = 1000


def action(call: ToolCall) -> str:
    """The call in the form of a token. It is not yet redacted."""
    if call.kind == "shell":
        return f"Shell({call.command})"
    if call.kind == "mcp":
        return f"Mcp({call.server or '?'}:{call.name})"
    if call.kind == "fetch":
        return f"WebFetch({call.url})"
    return f"{'Write' if call.kind in ('write', 'delete') else 'Read'}({', '.join(call.paths)})"


def storable(content: str, limit: int) -> str:
    """Redacted, printable and within `limit` bytes."""
    content = redaction.strip_blocks(content)
    if len(content) > limit * 8:  # cut between words, since half a secret would no longer be recognised
        content = "".join(content[: limit * 8].rsplit(None, 1)[:-1] or content.partition("(")[0][:20]) + " …"
    # The bracket that closes a token is not part of a secret before it.
    body, closing = (content[:-1], ")") if content.endswith(")") else (content, "")
    return text.clip(redaction.redact(text.printable(body)) + closing, limit)


def denied(decision: Decision) -> str:
    return _with_rule("Memory Bank blocked this call. Do not work around it; if it is needed, tell the user.", decision)


def needs_approval(decision: Decision, approval_id: str, state: str = "pending") -> str:
    if state == "denied":
        return _with_rule(f"The user has denied this call ({approval_id}). Do not try it again.", decision)
    return _with_rule(
        f"This call needs the user's approval. Ask them to run `mb approvals approve {approval_id}` in their own "
        "terminal, then repeat exactly the same call. You cannot approve it yourself.",
        decision,
    )


def _with_rule(lead: str, decision: Decision) -> str:
    rule = f"Rule {decision.rule}: {decision.reason}"
    if decision.source == "bank":
        return frame.wrap(lead, storable(rule, _QUOTED_BYTES), text.size(lead) + _QUOTED_BYTES + 200)
    return f"{lead} {frame.safe(storable(rule, _QUOTED_BYTES))}"
