import webbrowser
from pathlib import Path

import click

from memory_bank.cli.common import current_bank, json_option, report
from memory_bank.view import page


@click.command("view")
@click.option(
    "--output", type=click.Path(dir_okay=False), metavar="FILE", help="Write the page here, and do not open it."
)
@json_option
def command(output: str | None, as_json: bool) -> None:
    """Open the memory as one self-contained page."""
    path = page.write(current_bank(), output)
    message = f"Wrote {path}"
    if output:
        message += ". It holds your private chats, so keep it out of git."
    report({"path": path}, message, as_json=as_json)
    if not output and not as_json:
        webbrowser.open(Path(path).as_uri())
