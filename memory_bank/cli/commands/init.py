import os

import click

from memory_bank import guard, places
from memory_bank.bank import known, lookalikes, progress, scaffold
from memory_bank.bank.log_files import LogFiles
from memory_bank.bank.model import SHARES_SESSIONS, Bank
from memory_bank.cli.common import json_option, report
from memory_bank.guard import policy


@click.command("init")
@click.option(
    "--storage", type=click.Choice(["local", "global"]), help="In the project (the default), or under your home."
)
@click.option("--agent", type=click.Choice(list(places.AGENT_FOLDERS)), help="Whose folder holds a global bank.")
@click.option("--share-sessions", is_flag=True, help="Also copy session records into the bank, to be committed.")
@click.option("--share-log", is_flag=True, help="Let git track progress.md, so that the team reads it.")
@click.option("--private-log", is_flag=True, help="Stop git from tracking progress.md. New banks start so.")
@json_option
def command(
    storage: str | None, agent: str | None, share_sessions: bool, share_log: bool, private_log: bool, as_json: bool
) -> None:
    """Give this project a bank, or take up the one that it has."""
    if share_log and private_log:
        raise click.UsageError("give either --share-log or --private-log, not both")
    choice = share_log if share_log or private_log else None
    bank, created, staged = scaffold.init(
        os.getcwd(), storage=storage, agent=agent, share_sessions=share_sessions, share_log=choice
    )
    known.note(bank)
    lines = [f"Bank: {bank.path} ({bank.storage})"]
    if created:
        lines.append(f"Created: {', '.join(created)}")
    elif choice is None:
        lines.append("Everything was already in place.")
    not_taken = lookalikes.beside(bank)
    lines += [f"Not taken up: {each.folder}/ looks like a bank, but {each.why}." for each in not_taken]
    lines += _what_is_recorded(bank)
    lines.append(_whether_facts_are_kept(bank))
    lines += _what_is_shared(bank)
    lines += _what_to_commit(bank, staged)
    lines += _what_is_denied(bank)
    data: dict[str, object] = {"bank": bank.path, "storage": bank.storage, "private": bank.private, "created": created}
    data |= {"log": "shared" if progress.is_shared(bank) else "private", "staged": staged}
    data["not_taken"] = [each._asdict() for each in not_taken]
    report(data, "\n".join(lines), as_json=as_json)


def _what_is_recorded(bank: Bank) -> list[str]:
    where = f"{bank.cite(bank.private)}/, which git never tracks"
    if bank.has_mark(SHARES_SESSIONS):
        where += f", and copied to {bank.cite(bank.file('session'))}/"
    log = bank.cite(progress.path(bank))
    entry = "its goal, files and outcome" if progress.may_quote_chats(bank) else "its files and whether checks passed"
    return [
        f"Chats are recorded, with secrets redacted, in {where}.",
        f"When a chat ends, {entry} are appended to {log}.",
        "To leave that to /mb done: mb config auto_capture strict",
    ]


def _whether_facts_are_kept(bank: Bank) -> str:
    if not bank.keeps_facts:
        return "Facts are off, so none are kept from answers. To see why: mb config"
    return (
        'Facts are on: the model may end an answer with "For later chats: …", which is kept in private and told to '
        "later chats. To turn that off: mb config facts off"
    )


def _what_is_shared(bank: Bank) -> list[str]:
    if bank.storage == "global":
        return ["Nothing is shared: the bank is outside the project."]
    log = LogFiles(bank)
    name = bank.layout.log
    rest = f"Committing {bank.cite(bank.path)}/ shares its pages, tasks, notes and the handovers of /mb done"
    if log.is_private:
        return [f"{rest}. New entries of {name} stay private: git does not see them."]
    if progress.may_quote_chats(bank):
        lines = [f"{rest}, and {name} with each chat's goal and outcome. To keep that private: mb init --private-log"]
    else:
        lines = [f"{rest}, and {name} with no words of your chats. To add goals and outcomes: mb init --share-log"]
    if os.path.exists(log.held):
        lines.append(f"Entries that were written in private stay private, in {bank.cite(log.held)}.")
    return lines


def _what_to_commit(bank: Bank, staged: list[str]) -> list[str]:
    if not staged:
        return []
    lines = [f"Staged: {', '.join(staged)}", 'Commit that with: git commit -m "Keep the log private"']
    archive = bank.file(bank.layout.log_archive)
    if os.path.exists(archive):
        lines.append(f"Entries that were already committed stay shared, in {bank.cite(archive)} and in git's history.")
    return lines


def _what_is_denied(bank: Bank) -> list[str]:
    example = '{"builtins": {"NAME": false}}'
    lines = [f"Agents are denied these; to switch one off, put {example} in {policy.user_file()}:"]
    for name in policy.load(bank, "").builtins:
        lines.append(f"  {name}: {guard.BUILTINS[name]}")
    return lines
