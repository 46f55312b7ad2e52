"""What a stage is told of the stages that it builds on: their agents' own accounts, as data."""

from memory_bank import text
from memory_bank.run import boxes
from memory_bank.run.job import Job
from memory_bank.text import frame

BUDGET_BYTES = 4000
_MOST_STAGES = 12
_LEAD = "What the agents of the stages that yours builds on reported. The worktree shows what is so."


def of_dependencies(job: Job) -> str:
    accounts = [account for account in map(_account, _dependencies(job)) if account]
    if not accounts:
        return ""
    ending = ""
    if len(accounts) > _MOST_STAGES:
        ending = f"\n({text.count(len(accounts) - _MOST_STAGES, 'more stage')} left out)"
    room = frame.room(_LEAD, BUDGET_BYTES) - text.size(ending)
    return frame.wrap(_LEAD, "\n".join(_fitted(accounts[:_MOST_STAGES], room)) + ending, BUDGET_BYTES)


def _dependencies(job: Job) -> list[Job]:
    """Those that it names, then theirs, and so on."""
    unseen = {other.stage.id: other for other in job.run.jobs}
    found = [job]
    for each in found:
        found += [unseen.pop(number) for number in each.stage.after if number in unseen]
    return found[1:]


def _account(job: Job) -> str:
    """What is still open comes first, where no cut reaches it."""
    state = job.state
    parts = []
    if state.status == "partial":
        parts.append(f"NOT DONE: {text.one_line('; '.join(state.open_boxes), 600)}.")
    if state.first_summary not in ("", state.summary):
        parts.append(f"{text.one_line(boxes.without_declaration(state.first_summary), 800)} Later:")
    parts.append(boxes.without_declaration(state.summary))
    account = text.one_line(" ".join(parts), BUDGET_BYTES)
    if not account:
        return ""
    return frame.safe(f"- Stage {job.stage.id}: {account}")


def _fitted(accounts: list[str], room: int) -> list[str]:
    """Each gets an equal share, and what a short one leaves goes to the longer."""
    fitted = {}
    for taken, account in enumerate(sorted(accounts, key=text.size)):
        fitted[account] = text.clip(account, room // (len(accounts) - taken) - 1)
        room -= text.size(fitted[account]) + 1
    return [fitted[account] for account in accounts]
