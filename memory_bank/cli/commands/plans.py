"""The commands that carry out and verify plans."""

import shlex
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import click
from click.core import ParameterSource

from memory_bank.bank.model import Bank
from memory_bank.bank.plan import Plan
from memory_bank.cli import completing
from memory_bank.cli.common import (
    current_bank,
    examples,
    json_option,
    report,
)
from memory_bank.errors import MemoryBankError
from memory_bank.guard import policy
from memory_bank.run import bank_files, dispatch, engine, model, reports
from memory_bank.run.model import DEFAULT_AGENT_COMMAND, Agent, Job, Options, Run, Worker
from memory_bank.run.reports import Terminal
from memory_bank.run.worktrees import Repository

_SECONDS: dict[str, Any] = {"type": click.FloatRange(min=0, min_open=True), "metavar": "SECONDS", "show_default": True}
_PATHS: dict[str, Any] = {"multiple": True, "metavar": "GLOB,…"}
_HEADLESS_ONLY = ("agent_command", "unattended", "mode", "model", "sandbox", "timeout")


@click.command("run", epilog=examples("mb run gift-cards --dry-run", "mb run gift-cards --jobs 2", "mb run --status"))
@click.argument("plans", metavar="[PLAN]...", nargs=-1, shell_complete=completing.ids(completing.plan_names))
@click.option("--dry-run", is_flag=True, help="Show the waves and every command, and run nothing.")
@click.option("--in-chat", is_flag=True, help="Write the next wave for a chat's subagents, as /mb run does.")
@click.option("--agent-command", default=DEFAULT_AGENT_COMMAND, show_default=True, metavar="CMD", help="An ACP agent.")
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
@click.option("--status", is_flag=True, help="Show where runs stand, and change nothing. Only this needs no PLAN.")
@json_option
def run_command(plans: tuple[str, ...], dry_run: bool, discard: bool, status: bool, **flags: Any) -> None:
    """Carry out plans with parallel agents. The same command resumes."""
    if not plans and not status:
        raise click.UsageError("name a PLAN to run, or give --status")
    if status + dry_run + discard > 1:
        raise click.UsageError("give only one of --status, --dry-run and --discard")
    bank = current_bank()
    terminal = Terminal()
    agent = _parse_agent(bank, flags)
    options = _run_options(bank, flags, terminal)
    loaded = _load_plans(bank, plans)
    repository = Repository(bank)
    if status:
        data, text = reports.status(repository, loaded, terminal.warn)
        report(data | {"warnings": terminal.warnings}, text)
        return

    with ExitStack() as claims:
        if not dry_run:
            for plan in loaded:
                claims.enter_context(model.claim_plan(bank, plan))
        runs = [engine.open_run(repository, plan, options, terminal.warn, terminal.on_change) for plan in loaded]
        if dry_run:
            data, text = reports.dry_run(runs, "the chat's subagents" if options.in_chat else shlex.join(agent.words))
        elif discard:
            data, text = reports.discarded({run.plan.file: engine.discard(run) for run in runs})
        else:
            data, text = _execute(runs, agent, terminal, is_unattended=flags["unattended"])

    report(data | {"warnings": terminal.warnings}, text)
    raise SystemExit(1 if data.get("status") in ("failed", "interrupted") else 0)


def _parse_agent(bank: Bank, flags: dict[str, Any]) -> Agent:
    model = flags["model"] or bank.setting("run_model")
    try:
        return Agent.parse(flags["agent_command"], model=model, sandbox=flags["sandbox"])
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--agent-command") from None


def _run_options(bank: Bank, flags: dict[str, Any], terminal: Terminal) -> Options:
    for name in _HEADLESS_ONLY:
        if flags["in_chat"] and click.get_current_context().get_parameter_source(name) != ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name.replace('_', '-')} has no effect on a chat's subagents; leave it out")
    mode = flags["mode"]
    if flags["unattended"] and mode != "agent":
        terminal.warn(f"--unattended runs in agent mode, so --mode {mode} is ignored")
        mode = "agent"
    limits = model.PathLimits(
        allowed=model.parse_patterns(flags["allow_paths"], bank.project),
        readonly=model.parse_patterns(flags["readonly_paths"], bank.project),
        blocked=model.parse_patterns(flags["blocked_patterns"], bank.project),
    )
    return Options(
        jobs=flags["jobs"],
        retries=flags["retries"],
        timeout=flags["timeout"],
        check_timeout=flags["check_timeout"],
        mode=mode,
        in_chat=flags["in_chat"],
        limits=limits,
    )


def _load_plans(bank: Bank, wanted: tuple[str, ...]) -> list[Plan]:
    """Load each plan once, however often it was named."""
    by_name: dict[str, Plan] = {}
    for argument in wanted:
        plan = bank_files.load_plan(bank, argument)
        first = by_name.setdefault(plan.name, plan)
        if first.file != plan.file:
            raise MemoryBankError(f"{first.file} and {plan.file} would share the branch {plan.branch}; rename one")
    return list(by_name.values())


def _execute(runs: list[Run], agent: Agent, terminal: Terminal, *, is_unattended: bool) -> reports.Report:
    bank, in_chat = runs[0].bank, runs[0].options.in_chat
    if problems := policy.load(bank, bank.project).problems:
        raise MemoryBankError(f"the policy is broken ({problems[0]}); fix it, with `mb policy check`")
    new_worker: Callable[[Job], Worker] = dispatch.Subagent
    if not in_chat:
        from memory_bank.run.acp_session import Session  # the SDK is slow to import

        agent.command()  # raises if the agent is not installed
        new_worker = partial(Session, agent)
        for run in runs:
            run.ask = None if is_unattended else terminal.ask
    terminal.runs = runs
    with terminal:
        is_complete = engine.carry_out(runs, new_worker)
    wave_files = dispatch.write_waves(runs) if is_complete and in_chat else []
    return reports.outcome(runs, wave_files, is_interrupted=not is_complete)


@click.command("verify", epilog=examples("mb verify gift-cards", "mb verify gift-cards --branch"))
@click.argument("plan", shell_complete=completing.ids(completing.plan_names))
@click.option("--branch", "on_branch", is_flag=True, help="Check the run's branch in a worktree, not your checkout.")
@click.option("--check-timeout", default=Options.check_timeout, help="The longest that a command may take.", **_SECONDS)
@json_option
def verify_command(plan: str, on_branch: bool, check_timeout: float) -> None:
    """Run a plan's Verify commands and list its open items."""
    bank = current_bank()
    loaded = bank_files.load_plan(bank, plan)
    for warning in loaded.warnings:
        click.echo(f"Warning: {warning}", err=True)
    data, text = reports.verify(bank, loaded, on_branch=on_branch, timeout=check_timeout)
    report(data, text)
    raise SystemExit(0 if data["passed"] else 1)
