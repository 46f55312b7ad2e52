"""The commands for the policy, the calls that wait for approval, and the audit log."""

import os
import shlex

import click

from memory_bank import hosts, places, text
from memory_bank.bank import resolver
from memory_bank.cli.common import (
    current_bank,
    dry_run_option,
    examples,
    json_option,
    parse_since,
    report,
    say,
)
from memory_bank.errors import MemoryBankError
from memory_bank.events import Shell
from memory_bank.guard import (
    POLICY_FILE,
    RISKS,
    approvals,
    audit,
    decide,
    policy,
    policy_commands,
    policy_file,
    wording,
)
from memory_bank.guard.denials import denial_problems
from memory_bank.text import dates


def _current_policy() -> policy.Policy:
    return policy.load(resolver.resolve(os.getcwd()), resolver.project_root(os.getcwd()))


def _untrusted_notes(rules: policy.Policy) -> list[str]:
    return [
        f"Note: what {source.path} allows or switches off counts only after `mb policy trust`."
        for source in rules.sources
        if source.loosens and not source.is_trusted
    ]


@click.group("policy")
def policy_command() -> None:
    """Start, try, check, trust and export the policy."""


@policy_command.command("init", epilog=examples("mb policy init", "mb policy init --print"))
@click.option("--user", "for_user", is_flag=True, help="Write your own policy, for all projects, not the bank's.")
@click.option("--print", "only_print", is_flag=True, help="Show it, and write nothing.")
@json_option
def policy_init(for_user: bool, only_print: bool) -> None:
    """Write a starter policy: discarding uncommitted work asks, and secrets files cannot be read.

    It goes in the bank, or in your config folder where there is no bank. It never replaces a file.
    """
    if only_print:
        report({"text": policy_file.STARTER}, policy_file.STARTER.rstrip())
        return
    bank = None if for_user else resolver.resolve(os.getcwd())
    path = bank.file(POLICY_FILE) if bank else policy.user_file()
    policy_file.write_starter(path)
    reach = "this project" if bank else "all your projects"
    report({"path": path}, f"Wrote {path}, which now holds for {reach}. Edit it as you like.")


@policy_command.command(
    "test",
    context_settings={"ignore_unknown_options": True},
    epilog=examples("mb policy test 'git push --force'", "mb policy test 'Read(.env)'"),
)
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
def policy_test(action: tuple[str, ...], agent: str, risk: str, shell: Shell | None) -> None:
    """Explain the decision on a call, without making it. Exits 1 on deny or ask.

    ACTION is a quoted shell command, or Read(PATH), Write(PATH), WebFetch(URL) or Mcp(SERVER:TOOL).
    """
    rules = _current_policy()
    typed = shlex.join(action) if len(action) > 1 else action[0]
    call = policy_commands.parse_call(typed, os.getcwd())._replace(shell=shell or "")
    steps = decide.explain(rules, call, agent=agent, risk=risk)
    decision = decide.combine(steps)
    rows = [
        {"action": wording.redact_and_clip(str(act), 300), "decision": each.mode or "none", "rule": each.rule}
        for act, each in steps
    ]
    reason = (
        wording.redact_and_clip(decision.reason, wording.REASON_BYTES)
        or "no rule covers all of it, so the host decides"
    )
    lines = [f"{decision.mode or 'none'}: {reason}", *("  {decision:5} {action}  {rule}".format(**row) for row in rows)]
    problems = rules.problems + denial_problems(rules.bank)
    lines += [*(f"Broken: {problem}" for problem in problems), *_untrusted_notes(rules)]
    data = {"decision": decision.mode or "none", "rule": decision.rule, "reason": reason, "source": decision.source}
    report(data | {"steps": rows, "problems": problems}, "\n".join(map(str.rstrip, lines)))
    raise SystemExit(1 if decision.mode in ("deny", "ask") else 0)


@policy_command.command("check", epilog=examples("mb policy check"))
@json_option
def policy_check() -> None:
    """Validate the policy, and lint Cursor's permission and MCP files. Exits 1 on a finding."""
    rules = _current_policy()
    findings = policy_commands.check(rules)
    findings += [policy_commands.Finding("instructions", None, problem) for problem in denial_problems(rules.bank)]
    lines = [f"{source.path}: {len(source.rules)} rules" for source in rules.sources]
    if not rules.sources:
        lines.append(f"There is no policy file; yours would be {policy.user_file()}")
    lines.append(f"Built-in denials in force: {', '.join(rules.builtins) or 'none'}")
    for instruction, token in policy.instruction_denials(rules.bank, []):
        lines.append(wording.redact_and_clip(f"Instruction {instruction.id} denies {token}", 300))
    lines += _untrusted_notes(rules)
    lines += map(str, findings)
    if not findings:
        lines.append("No faults were found.")
    report({"findings": [finding._asdict() for finding in findings]}, "\n".join(lines))
    raise SystemExit(1 if findings else 0)


@policy_command.command("trust", epilog=examples("mb policy trust", "mb policy trust --revoke"))
@click.option("--revoke", is_flag=True, help="Withdraw your trust.")
def policy_trust(revoke: bool) -> None:
    """Let this bank's policy, as it reads now, allow calls and switch built-in denials off."""
    bank = current_bank()
    if revoke:
        policy_file.revoke_trust(bank)
        click.echo("This bank's policy can now only tighten yours.")
        return
    source = next((each for each in policy.load(bank, "").sources if each.owner == "bank"), None)
    if source is None:
        raise MemoryBankError(f"{bank.path} has no {POLICY_FILE}; write one first")
    if source.problems:
        raise MemoryBankError(source.problems[0])
    policy_file.grant_trust(bank, source.text)
    loosened = [f"allow {rule.token}" for rule in source.rules if rule.mode == "allow"]
    loosened += [f"{name} is off" for name, is_on in source.builtins.items() if not is_on]
    click.echo(f"Trusted {source.path} until it changes.")
    for line in loosened:
        click.echo(f"  {wording.redact_and_clip(line, 300)}")


@policy_command.command("export", epilog=examples("mb policy export --dry-run"))
@click.option("--user", "to_user", is_flag=True, help="Write your cli-config.json, not the project's cli.json.")
@click.option("--permissions-json", "with_allowlists", is_flag=True, help="Also write allowlists and autoRun there.")
@dry_run_option
@json_option
def policy_export(to_user: bool, with_allowlists: bool, dry_run: bool) -> None:
    """Merge the policy into Cursor's own permission files."""
    result = policy_commands.export(
        _current_policy(), to_user=to_user, with_allowlists=with_allowlists, dry_run=dry_run
    )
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
        click.echo(f"Warning: {policy_commands.ALLOWLIST_WARNING}.", err=True)
    report(result._asdict(), "\n".join(lines))


_GRANT_LABELS = {"chat": "approved for its chat", "hour": "approved for an hour"}


def _describe_approval(approval: approvals.Approval) -> str:
    """Return the lines that list an approval: its state, call and rule, and what a grant covers or would cover."""
    state = _GRANT_LABELS.get(approval.state, approval.state)
    if approval.state != "revoked":
        state += f" until {dates.minute(approval.expires)}"
    asker = approval.agent
    if approval.chat:
        asker += f" in chat {approval.chat}"
    rows = [
        f"{approval.id}  {state}, asked by {asker}",
        f"{approval.action} {approval.arguments}".strip(),
        f"rule {approval.rule}, in {approval.project}",
    ]
    if approval.state in approvals.GRANTS:
        rows.append(f"covers {approval.covers}; `mb approvals revoke {approval.id}` ends it")
    elif approval.state == "pending" and approval.covers:
        flags = "--chat or --hour" if approval.chat else "--hour"
        rows.append(f"with {flags}, approving covers {approval.covers}")
    return "\n".join(rows).replace("\n", "\n    ")


def _complete_waiting(_ctx: click.Context, _param: click.Parameter, typed: str) -> list[str]:
    return [each.id for each in approvals.list_recent() if each.state == "pending" and each.id.startswith(typed)]


def _complete_revocable(_ctx: click.Context, _param: click.Parameter, typed: str) -> list[str]:
    return [
        each.id for each in approvals.list_recent() if each.state in approvals.REVOCABLE and each.id.startswith(typed)
    ]


@click.group("approvals", invoke_without_command=True)
@json_option
@click.pass_context
def approvals_command(ctx: click.Context) -> None:
    """List and answer the calls that wait for you."""
    if ctx.invoked_subcommand is None:
        ctx.invoke(approvals_list)


@approvals_command.command("list", epilog=examples("mb approvals list", "mb approvals list --all"))
@click.option("--all", "with_closed", is_flag=True, help="Include the last day's answered and expired ones.")
@json_option
def approvals_list(with_closed: bool) -> None:
    """List the calls that wait for approval, and the grants in force."""
    listed = approvals.list_recent()
    grants = [approval for approval in listed if approval.state in approvals.GRANTS]
    requests = [approval for approval in listed if approval.state not in approvals.GRANTS]
    if not with_closed:
        requests = [approval for approval in requests if approval.state == "pending"]
    data = {"approvals": [each._asdict() for each in requests], "grants": [each._asdict() for each in grants]}
    text = "\n\n".join(_describe_approval(approval) for approval in requests + grants)
    report(data, text or "Nothing waits for approval.")


@approvals_command.command(
    "approve", epilog=examples("mb approvals approve 3f9a1c2e", "mb approvals approve 3f9a1c2e --hour")
)
@click.argument("identifier", metavar="ID", shell_complete=_complete_waiting)
@click.option("--chat", is_flag=True, help="Grant it to the chat that asked, for at most a day.")
@click.option("--hour", is_flag=True, help="Grant it to that agent in that project, for an hour.")
def approvals_approve(identifier: str, chat: bool, hour: bool) -> None:
    """Let exactly that call through, once, within an hour.

    A grant lets it through again and again: the same command, the same files or the same MCP tool.
    """
    if chat and hour:
        raise click.UsageError("give --chat or --hour, not both")
    # The guard refuses the command too, but cannot see it inside a script.
    if (chat or hour) and hosts.in_agents_shell():
        raise MemoryBankError("this is an agent's shell; only the user may give a grant, in their own terminal")
    state: approvals.Answer = "approved"
    if chat:
        state = "chat"
    elif hour:
        state = "hour"
    say(_describe_approval(approvals.record_answer(identifier, state)))


@approvals_command.command("revoke", epilog=examples("mb approvals revoke 3f9a1c2e", "mb approvals revoke --all"))
@click.argument("identifier", metavar="[ID]", default="", shell_complete=_complete_revocable)
@click.option("--all", "everything", is_flag=True, help="Every grant and unused approval, in all projects.")
def approvals_revoke(identifier: str, everything: bool) -> None:
    """End a grant, or take back an approval that is not used yet."""
    if everything == bool(identifier):
        raise click.UsageError("give either an ID or --all")
    identifiers = [identifier]
    if everything:
        identifiers = [approval.id for approval in approvals.list_recent() if approval.state in approvals.REVOCABLE]
    revoked = [_describe_approval(approvals.record_answer(each, "revoked")) for each in identifiers]
    say("\n\n".join(revoked) or "Nothing is approved.")


@approvals_command.command("deny", epilog=examples("mb approvals deny 3f9a1c2e"))
@click.argument("identifier", metavar="ID", shell_complete=_complete_waiting)
def approvals_deny(identifier: str) -> None:
    """Refuse that call for an hour."""
    say(_describe_approval(approvals.record_answer(identifier, "denied")))


def _current_project() -> str:
    bank = resolver.resolve(os.getcwd())
    if bank:
        return bank.project
    return resolver.project_root(os.getcwd())


def _describe_audit_entry(entry: audit.Entry) -> str:
    action = text.one_line(f"{entry.agent}: {entry.action}", 200)
    line = f"{dates.minute(entry.time)}  {entry.decision:8}  {action}"
    if entry.rule:
        line += f"  [{text.one_line(entry.rule)}]"
    if entry.grant:
        line += f"  (--{entry.grant}, {entry.approval})"
    return line


@click.command("audit", epilog=examples("mb audit --here --since 2h", "mb audit --decision deny"))
@click.option("--agent", default="", help="Part of the agent's name.")
@click.option("--action", default="", help="Part of the action, such as a tool's name.")
@click.option("--rule", default="", help="Part of the rule's name.")
@click.option(
    "--decision", type=click.Choice(["allow", "ask", "deny", "approved", "denied", "revoked"]), help="Only these."
)
@click.option("--since", callback=parse_since, help="A date, or a span such as 30m, 2h or 7d.")
@click.option("--here", is_flag=True, help="Only this project.")
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True, help="The most entries to give.")
@json_option
def audit_command(
    agent: str, action: str, rule: str, decision: str | None, since: float, here: bool, limit: int
) -> None:
    """Show the guard's and the gate's decisions, newest first."""
    entries = audit.read(
        project=_current_project() if here else None,
        agent=agent,
        action=action,
        rule=rule,
        decision=decision or "",
        since=since,
        limit=limit,
    )
    data = {"entries": [entry._asdict() for entry in entries]}
    lines = [_describe_audit_entry(entry) for entry in entries]
    report(data, "\n".join(lines) or "No entries.")
