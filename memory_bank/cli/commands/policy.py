import os
import shlex

import click

from memory_bank import places
from memory_bank.bank import resolver
from memory_bank.cli.common import current_bank, dry_run_option, json_option, report
from memory_bank.errors import MemoryBankError
from memory_bank.events import Shell
from memory_bank.guard import RISKS, decide, denials, policy, starter, trial, trust, wording
from memory_bank.hosts.cursor import permission_export, permission_lint


def _in_force() -> policy.Policy:
    return policy.load(resolver.resolve(os.getcwd()), resolver.project_root(os.getcwd()))


def _untrusted(rules: policy.Policy) -> list[str]:
    return [
        f"Note: what {source.path} allows or switches off counts only after `mb policy trust`."
        for source in rules.sources
        if source.loosens and not source.is_trusted
    ]


@click.group("policy")
def command() -> None:
    """Start, try, check, trust and export the policy."""


@command.command("init")
@click.option("--user", "for_user", is_flag=True, help="Write your own policy, for all projects, not the bank's.")
@click.option("--print", "only_print", is_flag=True, help="Show it, and write nothing.")
@json_option
def init(for_user: bool, only_print: bool, as_json: bool) -> None:
    """Write a starter policy: discarding uncommitted work asks, and secrets files cannot be read.

    It goes in the bank, or in your config folder where there is no bank. It never replaces a file.
    """
    if only_print:
        report({"text": starter.TEXT}, starter.TEXT.rstrip(), as_json=as_json)
        return
    bank = None if for_user else resolver.resolve(os.getcwd())
    path = bank.file(policy.FILE) if bank else policy.user_file()
    starter.write(path)
    reach = "this project" if bank else "all your projects"
    report({"path": path}, f"Wrote {path}, which now holds for {reach}. Edit it as you like.", as_json=as_json)


@command.command("test", context_settings={"ignore_unknown_options": True})
@click.argument("action", nargs=-1, required=True)
@click.option(
    "--agent", default=places.DEFAULT_AGENT, show_default=True, help="The caller, for rules with a condition on it."
)
@click.option("--risk", type=click.Choice(RISKS), default="high", help="An MCP tool's risk level.")
@click.option(
    "--shell",
    type=click.Choice(["bash", "powershell"]),
    help="The command's language. The default is PowerShell on Windows, and else bash.",
)
@json_option
def test(action: tuple[str, ...], agent: str, risk: str, shell: Shell | None, as_json: bool) -> None:
    """Explain the decision on a call, without making it. Exits 1 on deny or ask.

    ACTION is a quoted shell command, or Read(PATH), Write(PATH), WebFetch(URL) or Mcp(SERVER:TOOL).
    """
    rules = _in_force()
    typed = shlex.join(action) if len(action) > 1 else action[0]
    call = trial.call_of(typed, os.getcwd())._replace(shell=shell or "")
    steps = decide.explain(rules, call, agent=agent, risk=risk)
    decision = decide.overall(steps)
    rows = [
        {"action": wording.storable(str(act), 300), "decision": each.mode or "none", "rule": each.rule}
        for act, each in steps
    ]
    reason = wording.storable(decision.reason, wording.REASON_BYTES) or "no rule covers all of it, so the host decides"
    lines = [f"{decision.mode or 'none'}: {reason}", *("  {decision:5} {action}  {rule}".format(**row) for row in rows)]
    problems = rules.problems + denials.problems(rules.bank)
    lines += [*(f"Broken: {problem}" for problem in problems), *_untrusted(rules)]
    data = {"decision": decision.mode or "none", "rule": decision.rule, "reason": reason, "source": decision.source}
    report(data | {"steps": rows, "problems": problems}, "\n".join(map(str.rstrip, lines)), as_json=as_json)
    raise SystemExit(1 if decision.mode in ("deny", "ask") else 0)


@command.command("check")
@json_option
def check(as_json: bool) -> None:
    """Validate the policy, and lint Cursor's permission and MCP files. Exits 1 on a finding."""
    rules = _in_force()
    findings = permission_lint.check(rules)
    findings += [permission_lint.Finding("instructions", None, problem) for problem in denials.problems(rules.bank)]
    lines = [f"{source.path}: {len(source.rules)} rules" for source in rules.sources]
    if not rules.sources:
        lines.append(f"There is no policy file; yours would be {policy.user_file()}")
    lines.append(f"Built-in denials in force: {', '.join(rules.builtins) or 'none'}")
    for instruction, token in denials.in_force(rules.bank, []):
        lines.append(wording.storable(f"Instruction {instruction.id} denies {token}", 300))
    lines += _untrusted(rules)
    lines += map(str, findings)
    if not findings:
        lines.append("No faults were found.")
    report({"findings": [finding._asdict() for finding in findings]}, "\n".join(lines), as_json=as_json)
    raise SystemExit(1 if findings else 0)


@command.command("trust")
@click.option("--revoke", is_flag=True, help="Withdraw your trust.")
def trust_bank(revoke: bool) -> None:
    """Let this bank's policy, as it reads now, allow calls and switch built-in denials off."""
    bank = current_bank()
    if revoke:
        trust.revoke(bank)
        click.echo("This bank's policy can now only tighten yours.")
        return
    source = next((each for each in policy.load(bank, "").sources if each.owner == "bank"), None)
    if source is None:
        raise MemoryBankError(f"{bank.path} has no {policy.FILE}; write one first")
    if source.problems:
        raise MemoryBankError(source.problems[0])
    trust.grant(bank, source.text)
    loosened = [f"allow {rule.token}" for rule in source.rules if rule.mode == "allow"]
    loosened += [f"{name} is off" for name, is_on in source.builtins.items() if not is_on]
    click.echo(f"Trusted {source.path} until it changes.")
    for line in loosened:
        click.echo(f"  {wording.storable(line, 300)}")


@command.command("export")
@click.option("--user", "to_user", is_flag=True, help="Write your cli-config.json, not the project's cli.json.")
@click.option("--permissions-json", "with_allowlists", is_flag=True, help="Also write allowlists and autoRun there.")
@dry_run_option
@json_option
def export_to_cursor(to_user: bool, with_allowlists: bool, dry_run: bool, as_json: bool) -> None:
    """Merge the policy into Cursor's own permission files."""
    result = permission_export.export(_in_force(), to_user=to_user, with_allowlists=with_allowlists, dry_run=dry_run)
    lines = []
    if dry_run:
        lines.append("Dry run; nothing was changed.")
    verb = "to add" if dry_run else "added"
    for path, added in result.added.items():
        lines.append(f"{path}: {len(added) or 'nothing'} {verb}")
        lines += [f"  {item}" for item in added]
    lines += [f"Left out, {reason}" for reason in result.left_out]
    lines += [f"Wider in Cursor, {reason}" for reason in result.wider]
    if with_allowlists:
        click.echo(f"Warning: {permission_export.REPLACES}.", err=True)
    report(result._asdict(), "\n".join(lines), as_json=as_json)
