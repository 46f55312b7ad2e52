import shlex
from contextlib import ExitStack
from typing import Any

import click

from memory_bank.bank.model import Bank
from memory_bank.cli.common import current_bank, json_option, report
from memory_bank.errors import MemoryBankError
from memory_bank.guard import policy
from memory_bank.run import engine, limits, plan_files, reports, state
from memory_bank.run.headless.agent import DEFAULT_COMMAND, Agent
from memory_bank.run.in_chat import InChat
from memory_bank.run.job import Executor, Options, Run
from memory_bank.run.plan import Plan
from memory_bank.run.repository import Repository
from memory_bank.run.terminal import Terminal

_SECONDS: dict[str, Any] = {"type": click.FloatRange(min=0, min_open=True), "metavar": "SECONDS", "show_default": True}
_PATHS: dict[str, Any] = {"multiple": True, "metavar": "GLOB,…"}
_HEADLESS_ONLY = ("agent_command", "unattended", "mode", "model", "sandbox", "timeout")


@click.command("run")
@click.argument("plans", metavar="PLAN...", nargs=-1, required=True)
@click.option("--dry-run", is_flag=True, help="Show the waves and every command, and run nothing.")
@click.option("--in-chat", is_flag=True, help="Write the next wave for a chat's subagents, as /mb run does.")
@click.option("--agent-command", default=DEFAULT_COMMAND, show_default=True, metavar="CMD", help="An ACP agent.")
@click.option("--unattended", is_flag=True, help="Never ask: allow edits in the worktree, Verify and the memory tools.")
@click.option(
    "--jobs", "-j", type=click.IntRange(1, 64), default=Options.jobs, show_default=True, help="Stages at once."
)
@click.option(
    "--retries",
    type=click.IntRange(0, 20),
    default=Options.retries,
    show_default=True,
    help="Further tries at a stage.",
)
@click.option("--timeout", default=Options.timeout, help="The longest that an agent's turn may take.", **_SECONDS)
@click.option("--check-timeout", default=Options.check_timeout, help="The same for Setup and Verify.", **_SECONDS)
@click.option("--mode", type=click.Choice(["agent", "plan", "ask"]), default="agent", help="plan and ask only read.")
@click.option("--model", metavar="NAME", help="One that the agent offers. The default is the setting run_model.")
@click.option("--allow-paths", help="Only these may be changed.", **_PATHS)
@click.option("--readonly-paths", help="These may not be changed.", **_PATHS)
@click.option("--blocked-patterns", help="These may be neither read nor changed.", **_PATHS)
@click.option("--sandbox", type=click.Choice(["enabled", "disabled"]), help="Handed to Cursor's CLI.")
@click.option("--discard", is_flag=True, help="Delete the work of unfinished stages, and run nothing.")
@json_option
def command(plans: tuple[str, ...], dry_run: bool, in_chat: bool, discard: bool, as_json: bool, **given: Any) -> None:
    """Carry out plans with parallel agents. The same command resumes."""
    _check_usage(in_chat=in_chat, is_dry_discard=dry_run and discard)
    bank, terminal = current_bank(), Terminal()
    agent, options = _agent(bank, given), _options(bank, given, terminal)
    loaded, repository = _load(bank, plans), Repository(bank)
    with ExitStack() as claims:
        for plan in () if dry_run else loaded:
            claims.enter_context(state.claimed(bank, plan))
        runs = [engine.open_run(repository, bank, plan, options, terminal.warn, terminal.on_change) for plan in loaded]
        if dry_run:
            data, told = reports.rehearsal(runs, "the chat's subagents" if in_chat else shlex.join(agent.words))
        elif discard:
            data, told = reports.discarded({run.plan.file: engine.discard(repository, run) for run in runs})
        else:
            executor = InChat() if in_chat else _headless(runs, agent, None if given["unattended"] else terminal)
            terminal.runs = runs
            with terminal:
                is_whole = engine.carry_out(repository, runs, executor)
            waves = executor.write_waves(runs) if is_whole and isinstance(executor, InChat) else []
            data, told = reports.outcome(runs, waves, is_interrupted=not is_whole)
    report(data | {"warnings": terminal.warnings}, told, as_json=as_json)
    raise SystemExit(int(data.get("status") in ("failed", "interrupted")))


def _check_usage(*, in_chat: bool, is_dry_discard: bool) -> None:
    source = click.get_current_context().get_parameter_source
    for name in _HEADLESS_ONLY if in_chat else ():
        if source(name) != click.core.ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name.replace('_', '-')} has no effect on a chat's subagents; leave it out")
    if is_dry_discard:
        raise click.UsageError("give either --dry-run or --discard")


def _agent(bank: Bank, given: dict[str, Any]) -> Agent:
    model = given["model"] or bank.setting("run_model")
    try:
        return Agent.parse(given["agent_command"], model=model, sandbox=given["sandbox"])
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--agent-command") from None


def _options(bank: Bank, given: dict[str, Any], terminal: Terminal) -> Options:
    if given["unattended"] and given["mode"] != "agent":
        terminal.warn(f"--unattended runs in agent mode, so --mode {given['mode']} is ignored")
    paths = (
        limits.patterns(given[name], bank.project) for name in ("allow_paths", "readonly_paths", "blocked_patterns")
    )
    return Options(
        jobs=given["jobs"],
        retries=given["retries"],
        timeout=given["timeout"],
        check_timeout=given["check_timeout"],
        mode="agent" if given["unattended"] else given["mode"],
        limits=limits.Limits(*paths),
    )


def _load(bank: Bank, wanted: tuple[str, ...]) -> list[Plan]:
    plans: dict[str, Plan] = {}
    for plan in (plan_files.load(bank, each) for each in wanted):
        if (other := plans.setdefault(plan.name, plan)).file != plan.file:
            raise MemoryBankError(f"{other.file} and {plan.file} would share the branch {plan.branch}; rename one")
    return list(plans.values())


def _headless(runs: list[Run], agent: Agent, terminal: Terminal | None) -> Executor:
    from memory_bank.run.headless.session import Headless  # the SDK is slow to import

    if any(job.state.status != "done" for run in runs for job in run.jobs):
        agent.command()
        if problems := policy.load(runs[0].bank, runs[0].bank.project).problems:
            raise MemoryBankError(f"the policy is broken ({problems[0]}); mend it, with `mb policy check`")
    return Headless(agent, terminal.ask if terminal else None)
