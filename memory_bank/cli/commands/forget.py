import click

from memory_bank.cli.common import bank_if_any, current_bank, json_option, report
from memory_bank.instructions import curating
from memory_bank.instructions.store import Store
from memory_bank.ops import forget


@click.command("forget")
@click.argument("identifier", metavar="ID")
@click.option("--progress", "with_log", is_flag=True, help="Also take the chat's entries out of progress.md.")
@json_option
def command(identifier: str, with_log: bool, as_json: bool) -> None:
    """Take a chat, a note, a fact or an instruction out of the bank, the journals and the index."""
    store = Store(bank_if_any())
    if instruction := curating.named(store, identifier):
        result = forget.forget_instruction(store, instruction)
        report(result._asdict(), _describe_instruction(result), as_json=as_json)
        return
    bank = current_bank()
    result = forget.forget(bank, identifier, with_log=with_log)
    report(result._asdict(), _describe(result, bank.layout.log), as_json=as_json)


def _describe_instruction(result: forget.Forgotten) -> str:
    lines = [f"Forgot {result.id}. New chats are not told it."]
    lines += [f"  removed {path}" for path in result.removed]
    lines += result.remains
    if result.commits:
        lines.append(_in_history(result.commits))
    return "\n".join(lines)


def _in_history(commits: list[str]) -> str:
    return f"Git history still holds it, in {', '.join(commits[:10])}; only rewriting history removes that."


def _describe(result: forget.Forgotten, log_file: str) -> str:
    lines = [f"Forgot {result.id}."]
    for path in result.removed:
        lines.append(f"  removed {path}")
    if result.log_entries_removed:
        lines.append(f"  removed its entries from {log_file}")
    if result.learnt:
        lines.append(f"  removed the facts and instructions taken from its answers: {', '.join(result.learnt)}")
    for project in result.other_projects:
        lines.append(f"  removed it from {project}, where it worked too")
    if result.audit_entries_erased:
        lines.append("  removed its calls from the audit log, which keeps only the decisions")
    lines += result.remains
    if result.log_entries_left:
        lines.append(f"{log_file} still has its entry; to remove that too: mb forget {result.id} --progress")
    for note_id in result.still_superseded:
        lines.append(f"{note_id} stays superseded; to revive it, delete its superseded_by line.")
    for quoting in result.unquoted:
        lines.append(f"The instruction {quoting} stays, without its quote from that chat; see `mb show {quoting}`.")
    if result.commits:
        lines.append(_in_history(result.commits))
    else:
        lines.append("Git history holds none of it.")
    lines.append("The host's own transcripts are not touched.")
    return "\n".join(lines)
