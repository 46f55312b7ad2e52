"""Holding a stage's diff against the policy, since an agent need not ask before it writes.

Each change is judged as the write that merging it would make in the user's checkout. So a rule with an absolute path
holds, and so do the built-in denials that guard the bank's own files.
"""

import os
from typing import NamedTuple

from memory_bank import files, places, text
from memory_bank.events import ToolCall
from memory_bank.guard import Decision, approvals, audit, decide, policy, trust, wording
from memory_bank.run import memory, pinning
from memory_bank.run.job import Job, TurnError
from memory_bank.run.processes import to_thread
from memory_bank.run.repository import Change, Repository
from memory_bank.run.state import ANY_CONTENT
from memory_bank.text import patch

_NAMED = 3
_AUDITED = 200


class _Finding(NamedTuple):
    change: Change
    call: ToolCall
    decision: Decision
    is_lifted: bool  # only the policy that the run began with says so


async def enforce(job: Job, repository: Repository, commit: str, changes: list[Change]) -> None:
    """Raises TurnError unless all of the changes may merge."""
    findings = await to_thread(_judge, job, repository, commit, changes)
    denied = [finding for finding in findings if finding.decision.mode == "deny"]
    if denied:
        _audit(job, denied, "deny")
        raise _refusal(job, denied)
    asked = [finding for finding in findings if not _is_approved(job, finding.change)]
    if asked:
        await _get_approval(job, asked)
        job.state.approved |= {finding.change.path: finding.change.blob for finding in asked}
        job.run.save()


def _judge(job: Job, repository: Repository, commit: str, changes: list[Change]) -> list[_Finding]:
    """The changes that are denied or asked about, by the policy as it is or as it was when the run began."""
    bank = job.run.bank
    current = policy.load(bank, bank.project)
    pinned = job.run.state.policy
    original = None
    if pinned and pinned != pinning.pin(bank):
        job.run.warn("the policy has changed since the run began; until the run is over, the stricter version holds")
        original = pinning.restore(bank, pinned)

    findings = []
    for change in changes:
        call = _as_call(job, repository, commit, change)
        now = decision = _decide(job, current, call)
        if original:
            decision = decide.strictest([now, _decide(job, original, call)])
        if decision.mode in ("ask", "deny"):
            findings.append(_Finding(change, call, decision, is_lifted=decision.mode != now.mode))
    return findings


def _decide(job: Job, rules: policy.Policy, call: ToolCall) -> Decision:
    """A chat does not say whose it is, so there a rule for any one host holds."""
    agents = [job.state.agent] if job.state.agent else places.HOOKED_AGENTS
    return decide.strictest([decide.decide(rules, call, agent=agent) for agent in agents])


def _as_call(job: Job, repository: Repository, commit: str, change: Change) -> ToolCall:
    path = os.path.normpath(os.path.join(repository.root, change.path))
    if change.is_removal:
        return ToolCall("delete", paths=(path,))
    if not files.is_within(path, job.run.bank.path):
        return ToolCall("write", paths=(path,))
    # For the log and for instructions, it matters which lines change.
    hunks = repository.hunks(job.run.plan.branch, commit, change.path)
    edit = f"{patch.BEGIN}\n*** Update File: {path}\n{hunks}\n*** End Patch"
    return ToolCall("write", paths=(path,), arguments={"patch": edit})


def _is_approved(job: Job, change: Change) -> bool:
    return job.state.approved.get(change.path) in (ANY_CONTENT, change.blob)


def _refusal(job: Job, denied: list[_Finding]) -> TurnError:
    if all(finding.is_lifted for finding in denied):
        problem = (
            f"it changes what the policy denied when the run began ({_listed(denied)}); "
            "if it was you who lifted that, run it again once this run is over"
        )
        return TurnError(problem, is_final=True)
    reasons = dict.fromkeys(f"{finding.change.path}: {finding.decision.reason}" for finding in denied[:20])
    return TurnError(f"it changes what the policy denies ({_listed(denied)}); undo that", "\n".join(reasons))


async def _get_approval(job: Job, asked: list[_Finding]) -> None:
    """At the terminal if someone is there, and otherwise through `mb approvals`. It holds for this content only."""
    project = job.run.bank.project
    contents = trust.digest(" ".join(finding.change.blob for finding in asked))
    call = ToolCall(
        "write",
        paths=tuple(finding.call.paths[0] for finding in asked),
        arguments={"merge": job.branch, "contents": contents},
    )
    if approval := approvals.consume(call, agent=memory.HOST, project=project):
        _audit(job, asked, "allow", approval.id)
        return

    if job.run.ask:
        rows = "".join(f"\n  {finding.change.path}: {finding.decision.reason}" for finding in asked)
        answer = await job.run.ask(f"{job.label} changed, in {job.state.worktree}:{rows}\n[y] merge  [n] hold back:")
        if answer in ("y", "yes"):
            _audit(job, asked, "approved")
            return

    approval = approvals.request(call, agent=memory.HOST, rule=asked[0].decision.rule, project=project)
    if approval.state == "denied":
        _audit(job, asked, "deny", approval.id)
        raise TurnError(f"the user refused its changes ({_listed(asked)}); undo them")
    _audit(job, asked, "ask", approval.id)
    problem = (
        f"it needs the user's approval: `mb approvals approve {approval.id}` in their own terminal, "
        f"then the same run again ({_listed(asked)})"
    )
    raise TurnError(problem, is_final=True)


def _listed(findings: list[_Finding]) -> str:
    named = [f"{finding.change.path}, by {finding.decision.rule}" for finding in findings[:_NAMED]]
    if len(findings) > _NAMED:
        named.append(text.count(len(findings) - _NAMED, "more file"))
    return "; ".join(named)


def _audit(job: Job, findings: list[_Finding], decision: str, approval: str = "") -> None:
    with memory.forgiving(job, "the audit log"):
        for finding in findings[:_AUDITED]:
            audit.record(
                agent=job.state.agent or memory.HOST,
                action=f"{wording.action(finding.call)} in the diff of {job.label}",
                rule=finding.decision.rule,
                decision=decision,
                project=job.run.bank.project,
                approval=approval,
                chat=job.state.chat_id,
            )
