"""What commands share."""

import json
import os
import sys

import click

from memory_bank.bank import resolver
from memory_bank.bank.model import Bank
from memory_bank.cli import terminal
from memory_bank.instructions.store import Store

# A little more than anything may store, so that a huge input is refused without being read.
_MAX_STDIN_CHARS = 250_000

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
http_option = click.option("--http", is_flag=True, help="Serve on loopback behind a bearer key, and not on stdio.")
port_option = click.option("--port", type=click.IntRange(0, 65535), help="Implies --http. By default, any free port.")


def port_to_serve(http: bool, port: int | None) -> int | None:
    """The port for `--http` and `--port`: 0 for any free one, None for stdio."""
    if http and port is None:
        return 0
    return port


def bank_if_any() -> Bank | None:
    bank = resolver.resolve(os.getcwd())
    if bank:
        Store(bank).sync_copy()
    return bank


def current_bank() -> Bank:
    if bank := bank_if_any():
        return bank
    from memory_bank.ops import current  # it loads the rules of chats, which few commands need

    return current.require(os.getcwd())


def report(data: object, text: str, *, as_json: bool) -> None:
    """Print a command's result: `data` under `--json`, and otherwise `text`."""
    if as_json:
        click.echo(terminal.inert_json(json.dumps(data, ensure_ascii=False)))
    else:
        terminal.say(text)


def text_or_stdin(value: str) -> str:
    if value == "-":
        return sys.stdin.read(_MAX_STDIN_CHARS)
    return value
