import os

import click

from memory_bank.cli.common import current_bank, json_option, report
from memory_bank.ops import why


@click.command("why")
@click.argument("target", metavar="PATH[:LINE[-LINE]]")
@click.option("--limit", type=click.IntRange(1, 1000), default=20, show_default=True, help="The most results to give.")
@json_option
def command(target: str, limit: int, as_json: bool) -> None:
    """Show the chats, decisions and commits behind a folder, a file or some of its lines."""
    story = why.why(current_bank(), os.path.join(os.getcwd(), target), limit=limit)
    report(story.as_json(), str(story), as_json=as_json)
