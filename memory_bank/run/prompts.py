"""What a stage's agent is told: the memory, the plan's introduction and, last, its own stage and no other."""

from memory_bank import text
from memory_bank.brief import compose
from memory_bank.guard import policy
from memory_bank.ops import recall
from memory_bank.run import boxes, summaries
from memory_bank.run.job import Job
from memory_bank.text import frame

_MEMORIES = 3
_MEMORY_BYTES = 1500
_OUTPUT_BYTES = 3000
_REPORTING = "End with two or three sentences on what you did. Stages that build on yours are given them."
_DECLARING = (
    f"Make your last line `{boxes.LABEL}: none`, or else the numbers of all that are not, as in `{boxes.LABEL}: 2, 3`."
)


def opening(job: Job, *, reporting: str = _REPORTING, declaring: str = _DECLARING) -> str:
    """For an agent that knows nothing yet."""
    signs = _signs_of_other_stages(job)
    parts = [
        _brief(job, signs),
        _memories(job, signs),
        summaries.of_dependencies(job),
        _task(job, reporting),
        frame.safe(job.run.plan.introduction),
        _last_attempt(job),
        _boxes(job, declaring),
        _stage(job),
    ]
    return "\n\n".join(filter(None, parts))


def follow_up(job: Job) -> str:
    """For an agent that has had the opening."""
    return "\n\n".join(filter(None, [_last_attempt(job), _boxes(job, _DECLARING), _stage(job)]))


def _signs_of_other_stages(job: Job) -> list[str]:
    """Text that names another stage: in session records, in the log, and in a checklist that mirrors the plan."""
    signs = []
    for other in job.run.jobs:
        if other is job:
            continue
        if other.stage.title:
            signs.append(other.stage.name[:60])
        signs.append(other.state.chat_id[:8])
        signs.append(f"- {other.stage.title}\n")
    return signs


def _tells_of(line: str, signs: list[str]) -> bool:
    return any(sign in f"{line}\n" for sign in signs)


def _brief(job: Job, signs: list[str]) -> str:
    """The user's own instructions stand before the frame, and stay whatever they name."""
    lead, opening, rest = compose.compose(
        job.run.bank, warnings=policy.broken_lines(job.run.bank), with_files=True, is_scripted=True
    ).partition(frame.OPEN)
    return lead + opening + "\n".join(line for line in rest.split("\n") if not _tells_of(line, signs))


def _memories(job: Job, signs: list[str]) -> str:
    body = job.stage.text.partition("\n")[2]
    query = text.one_line(f"{job.stage.title} {body}", 600) or job.run.plan.title
    unwanted = [*signs, job.state.chat_id]
    lines = []
    for hit in recall.recall(job.run.bank, query, limit=20):
        if hit.kind == "plan" or _tells_of(f"{hit.session_id} {hit.path} {hit.title} {hit.snippet}", unwanted):
            continue
        line = f"- {hit.title} ({hit.path}): {text.one_line(hit.snippet, 320)}"
        if hit.warning:
            line += f" [{hit.warning}]"
        lines.append(line)
    if not lines:
        return ""
    return frame.wrap("Memories that may bear on this stage.", "\n".join(lines[:_MEMORIES]), _MEMORY_BYTES)


def _task(job: Job, reporting: str) -> str:
    lines = [f"Work only in {job.folder}, a git worktree that holds the work which this stage builds on."]
    if job.run.options.is_read_only:
        lines.append("Change nothing. Study the stage, and answer with how you would carry it out.")
    else:
        lines.append("Do not commit, merge or switch branches, and leave the plan's file alone: the run does that.")
        if job.stage.verify:
            lines.append("The stage is done only when its Verify command passes there, and those of merged stages.")
    lines += job.run.options.limits.describe()
    lines.append(reporting)
    rules = "\n".join(f"- {line}" for line in lines)
    return f"You have one stage of the plan below. Other agents have the rest, so do only yours.\n{rules}"


def _last_attempt(job: Job) -> str:
    state = job.state
    if state.problem:
        told = f"The last attempt was not accepted: {frame.safe(state.problem)}. Its work is still there; fix it."
        if state.output:
            told += "\n" + frame.wrap("Its output.", state.output, _OUTPUT_BYTES)
        return told
    if state.session_id or state.first_summary:
        return "Some of this stage may be done already. Look at the worktree, and carry on."
    return ""


def _boxes(job: Job, declaring: str) -> str:
    if not job.boxes or job.run.options.is_read_only:
        return ""
    rows = [f"{number}. {text.one_line(frame.safe(box), 120)}" for number, box in enumerate(job.boxes, 1)]
    lead = f"The run ticks your stage's boxes on your word, so say truly whether each is wholly done. {declaring}"
    return "\n".join([lead, *rows])


def _stage(job: Job) -> str:
    return f"Your stage:\n\n{frame.safe(job.stage.text)}"
