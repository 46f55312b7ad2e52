import click

from memory_bank.cli.common import current_bank, json_option, report
from memory_bank.ops import told


@click.command("told")
@click.argument("chat", default="", metavar="[CHAT]")
@json_option
def command(chat: str, as_json: bool) -> None:
    """Show everything that hooks gave a chat, when and from where.

    CHAT is a chat's id or the start of one. By default, the latest chat.
    """
    account = told.account(current_bank(), chat)
    report(account.as_json(), str(account), as_json=as_json)
