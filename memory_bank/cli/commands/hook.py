import json

import click

from memory_bank import places
from memory_bank.cli.common import json_option, report
from memory_bank.diagnose import hook_test
from memory_bank.events import EVENT_NAMES


@click.group("hook")
def command() -> None:
    """Try the hooks, with your own handlers."""


@command.command("test")
@click.argument("event", type=click.Choice(EVENT_NAMES), metavar="EVENT")
@click.option(
    "--agent", type=click.Choice(places.HOOKED_AGENTS), help="The host to play. By default, the first installed."
)
@click.option("--text", default="", help="The prompt, answer or shell command.")
@click.option("--file", type=click.Path(exists=True, dir_okay=False), help="A file, of which the event gets a copy.")
@json_option
def test(event: str, agent: str | None, text: str, file: str | None, as_json: bool) -> None:
    """Fire a sample EVENT in a scratch project, and show the answer and its time. Exits 1 if a handler fails."""
    trial = hook_test.fire(event, agent=agent or "", text=text, file=file or "")
    result = trial.result
    milliseconds = round(result.seconds * 1000)
    lines = [
        f"{event} in {trial.agent} answered in {milliseconds} ms:",
        json.dumps(result.answer, indent=2, ensure_ascii=False),
        *(f"printed: {line}" for line in result.printed.splitlines()),
        *(f"error: {error}" for error in trial.errors),
    ]
    data = {
        "event": event,
        "agent": trial.agent,
        "payload": result.payload,
        "answer": result.answer,
        "milliseconds": milliseconds,
        "printed": result.printed,
        "errors": trial.errors,
    }
    report(data, "\n".join(lines), as_json=as_json)
    if trial.errors:
        raise SystemExit(1)
