import click

from memory_bank.cli.common import current_bank, json_option, report
from memory_bank.instructions import learning, unread
from memory_bank.text import count


@click.command("learn")
@click.option("--all", "with_read", is_flag=True, help="Include the sentences that are marked as read.")
@click.option("--done", is_flag=True, help="Mark what the last `mb learn` printed as read. The rest stays unread.")
@json_option
def command(with_read: bool, done: bool, as_json: bool) -> None:
    """Print your unread sentences from past chats, to draw standing instructions from."""
    if done and with_read:
        raise click.UsageError("--done takes no --all; run `mb learn --all`, and then `mb learn --done`")
    bank = current_bank()
    if done:
        marked = unread.mark_read(bank)
        summary = f"Marked {count(marked, 'sentence')} as read. Any that were not printed stay unread."
        report({"marked": marked}, summary, as_json=as_json)
        return
    digest = learning.digest(bank, with_read=with_read, as_json=as_json)
    report(digest.as_json(), str(digest), as_json=as_json)
