"""How a call is named in the log, and what a model is told when it is stopped."""

from memory_bank import text
from memory_bank.bank import cleaning
from memory_bank.events import ToolCall
from memory_bank.guard import Decision
from memory_bank.text import frame, redaction

_QUOTED_BYTES = 1000
REASON_BYTES = 2400  # room for an instruction, its token and the user's sentence
_INSTRUCTION_LEADS = {
    "own-instruction": (
        "Memory Bank blocked this call: it goes against the user's standing instruction. "
        "Do the work the way that it says; if you cannot, tell the user."
    ),
    "saved-instruction": (
        "Memory Bank blocked this call: a saved instruction denies it. "
        "Do the work in a way that it does not deny; if you cannot, tell the user."
    ),
}


def describe_call(call: ToolCall) -> str:
    """Return the call in the form of a token. It is not yet redacted."""
    if call.kind == "shell":
        return f"Shell({call.command})"
    if call.kind == "mcp":
        return f"Mcp({call.server or '?'}:{call.name})"
    if call.kind == "fetch":
        return f"WebFetch({call.url})"
    paths = ", ".join(filter(None, (*call.paths, call.glob)))
    if call.kind in ("write", "delete"):
        return f"Write({paths})"
    return f"Read({paths})"


def redact_and_clip(content: str, limit: int) -> str:
    """Return the text redacted, printable and within `limit` bytes."""
    content = cleaning.hide_private_values(_cut_between_words(redaction.strip_blocks(content), limit * 8))
    # The bracket that closes a token is not part of a secret before it.
    redacted = redaction.redact(text.printable(content.removesuffix(")")))
    if content.endswith(")"):
        redacted += ")"
    return text.clip(redacted, limit)


def _cut_between_words(content: str, length: int) -> str:
    """Cut the text to `length` at a space, since half a secret would no longer be recognised."""
    if len(content) <= length:
        return content
    pieces = content[:length].rsplit(None, 1)
    if len(pieces) == 2:
        return f"{pieces[0]} …"
    token_kind = content.partition("(")[0][:20]
    return f"{token_kind} …"


def is_from_instruction(decision: Decision) -> bool:
    return decision.source in _INSTRUCTION_LEADS


def denial_message(decision: Decision) -> str:
    if is_from_instruction(decision):
        return _with_rule(_INSTRUCTION_LEADS[decision.source], decision, REASON_BYTES)
    return _with_rule("Memory Bank blocked this call. Do not work around it; if it is needed, tell the user.", decision)


def approval_message(decision: Decision, approval_id: str, state: str = "pending", *, mb: str = "mb") -> str:
    if state == "denied":
        return _with_rule(f"The user has denied this call ({approval_id}). Do not try it again.", decision)
    return _with_rule(
        f"This call needs the user's approval. Ask them to run `{mb} approvals approve {approval_id}` in their own "
        f"terminal{_grant_hint(decision)}, then repeat exactly the same call. You cannot approve it yourself.",
        decision,
    )


def prompt_message(decision: Decision) -> str:
    """Return the question for a host that shows a prompt of its own."""
    return _with_rule("This call needs the user's approval.", decision)


def _grant_hint(decision: Decision) -> str:
    if decision.is_asked_each_time:
        return ""
    return " (its --help tells how to approve for longer)"


def fault_message(fault: str) -> str:
    lead = "Tell the user that Memory Bank's guard is broken and lets pass what it cannot check; `mb doctor` says more."
    return frame.wrap(lead, redact_and_clip(fault, 300), 800)


def _with_rule(lead: str, decision: Decision, limit: int = _QUOTED_BYTES) -> str:
    rule = f"Rule {decision.rule}: {decision.reason}"
    if decision.source in ("bank", "saved-instruction"):
        return frame.wrap(lead, redact_and_clip(rule, limit), text.size(lead) + limit + 200)
    return f"{lead} {frame.safe(redact_and_clip(rule, limit))}"
