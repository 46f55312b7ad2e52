"""Applying the denials of standing instructions to an act."""

from memory_bank.guard import Decision
from memory_bank.guard.acts import Act
from memory_bank.guard.denials import in_force
from memory_bank.guard.policy import Policy

_PART_BYTES = 900


def decisions(policy: Policy, act: Act, *, is_last_check: bool) -> list[Decision]:
    """A denial that quotes the first instruction against the act, if there is one."""

    def covers(kind: str, pattern: str) -> bool:
        return act.is_covered_by(kind, pattern, policy.project, widely=True, is_last_check=is_last_check)

    if not any(covers(kind, pattern) for kind, pattern in policy.denials):
        return []

    from memory_bank.guard.wording import storable

    for instruction, token in in_force(policy.bank, []):
        if not covers(token.kind, token.pattern):
            continue
        rule = f"instruction:{instruction.id}"
        reason = f'"{storable(instruction.text, _PART_BYTES)}" It denies {storable(str(token), 200)}.'
        if not instruction.is_users_own:
            return [Decision("deny", rule, reason, "saved-instruction")]
        if instruction.said:
            reason += f' The user\'s words, which win where they differ: "{storable(instruction.said, _PART_BYTES)}"'
        return [Decision("deny", rule, reason, "own-instruction")]
    return []
