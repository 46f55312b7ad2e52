"""What a stage's agent is told: the memory, the plan's introduction and, last, its own stage and no other."""

from memory_bank import text
from memory_bank.brief import compose
from memory_bank.ops import recall
from memory_bank.run.job import Job
from memory_bank.text import frame

_MEMORIES = 3
_MEMORY_BYTES = 1500
_OUTPUT_BYTES = 3000


def opening(job: Job, *, reporting: str = "End with two or three sentences on what you did.") -> str:
    """For an agent that knows nothing yet."""
    signs = _signs_of_other_stages(job)
    brief = "\n".join(line for line in compose.compose(job.run.bank).split("\n") if not _tells_of(line, signs))
    introduction = frame.safe(job.run.plan.introduction)
    parts = [brief, _memories(job, signs), _task(job, reporting), introduction, _setback(job), _stage(job)]
    return "\n\n".join(filter(None, parts))


def follow_up(job: Job) -> str:
    """For an agent that has had the opening."""
    return f"{_setback(job)}\n\n{_stage(job)}"


def _signs_of_other_stages(job: Job) -> list[str]:
    """They turn up in session records, in the log, and in a checklist that mirrors the plan."""
    others = [other for other in job.run.jobs if other is not job]
    names = [other.stage.name[:60] for other in others if other.stage.title]
    return [*names, *(other.state.chat_id[:8] for other in others), *(f"- {other.stage.title}\n" for other in others)]


def _tells_of(line: str, signs: list[str]) -> bool:
    return any(sign in f"{line}\n" for sign in signs)


def _memories(job: Job, signs: list[str]) -> str:
    query = text.one_line(f"{job.stage.title} {job.stage.text.partition(chr(10))[2]}", 600)
    own = [*signs, job.state.chat_id]
    lines = [
        f"- {hit.title} ({hit.path}): {text.one_line(hit.snippet, 320)}" + (f" [{hit.warning}]" if hit.warning else "")
        for hit in recall.recall(job.run.bank, query or job.run.plan.title, limit=20)
        if hit.kind != "plan" and not _tells_of(f"{hit.session_id} {hit.path} {hit.title} {hit.snippet}", own)
    ]
    lead = "Memories that may bear on this stage."
    return frame.wrap(lead, "\n".join(lines[:_MEMORIES]), _MEMORY_BYTES) if lines else ""


def _task(job: Job, reporting: str) -> str:
    lines = [f"Work only in {job.folder}, a git worktree that holds the work which this stage builds on."]
    if job.run.options.is_read_only:
        lines.append("Change nothing. Study the stage, and answer with how you would carry it out.")
    else:
        lines.append("Do not commit, merge or switch branches, and leave the plan's file alone: the run does that.")
        lines += ["The stage is done only when its Verify command passes there."] if job.stage.verify else []
    lines += job.run.options.limits.describe()
    lines.append(reporting)
    rules = "\n".join(f"- {line}" for line in lines)
    return f"You have one stage of the plan below. Other agents have the rest, so do only yours.\n{rules}"


def _setback(job: Job) -> str:
    if not job.state.problem:
        return (
            "Some of this stage may be done already. Look at the worktree, and carry on."
            if job.state.session_id
            else ""
        )
    told = f"The last attempt was not accepted: {frame.safe(job.state.problem)}. Its work is still there; mend it."
    return f"{told}\n{frame.wrap('Its output.', job.state.output, _OUTPUT_BYTES)}" if job.state.output else told


def _stage(job: Job) -> str:
    return f"Your stage:\n\n{frame.safe(job.stage.text)}"
