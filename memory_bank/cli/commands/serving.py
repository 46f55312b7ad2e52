"""`mb gate`, which serves another MCP server's tools behind the policy."""

import asyncio
import os
from typing import Literal

import click

from memory_bank import places
from memory_bank.bank import resolver
from memory_bank.cli.common import (
    PATH,
    examples,
    http_option,
    port_option,
    port_to_serve,
)
from memory_bank.gate.server import Gate
from memory_bank.gate.upstream import Target, expand_headers, ssl_context, unwrap, wrap

_file_option = click.option(
    "--file", type=PATH, metavar="PATH", help="By default the project's .cursor/mcp.json, then yours."
)


class _ServeByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*self.commands, "-h", "--help"):
            is_serving = args[0].startswith("-") or any(word.startswith("--name") for word in args)
            if not is_serving and not ctx.resilient_parsing:
                raise click.NoSuchCommand(args[0], possibilities=self.commands, ctx=ctx)
            args = ["serve", *args]
        return super().parse_args(ctx, args)


@click.group("gate", cls=_ServeByDefault)
def gate_command() -> None:
    """Put the policy in front of an MCP server.

    `mb gate --name NAME (-- COMMAND... | --url URL)` is short for `mb gate serve`.
    """


@gate_command.command(
    "serve",
    epilog=examples(
        "mb gate serve --name db -- ./db-server --read-only",
        "mb gate serve --name docs --url https://docs.example.com/mcp --header-env Authorization=DOCS_AUTH",
    ),
)
@click.option("--name", required=True, help="The server's name in Mcp(NAME:tool) rules.")
@click.option("--url", default="", metavar="URL", help="An upstream that speaks Streamable HTTP or SSE.")
@click.option(
    "--transport", type=click.Choice(["auto", "http", "sse"]), default="auto", help="Which one the URL speaks."
)
@click.option("--header", "headers", multiple=True, metavar="'NAME: VALUE'", help="${VAR} is expanded. Repeatable.")
@click.option(
    "--header-env", "variables", multiple=True, metavar="NAME=VAR", help="A header from a variable. Repeatable."
)
@click.option(
    "--ca-bundle", default="", type=PATH, metavar="PATH", help="The certificates to trust for the URL, in PEM."
)
@click.option(
    "--project", default="", type=PATH, metavar="PATH", help="Whose bank's policy applies. By default, this folder's."
)
@click.option(
    "--timeout", type=click.FloatRange(0.1), default=120, show_default=True, help="Seconds of silence allowed."
)
@http_option
@port_option
@click.argument("upstream", nargs=-1, metavar="[-- COMMAND...]")
def gate_serve(
    name: str,
    url: str,
    transport: Literal["auto", "http", "sse"],
    headers: tuple[str, ...],
    variables: tuple[str, ...],
    ca_bundle: str,
    project: str,
    timeout: float,
    http: bool,
    port: int | None,
    upstream: tuple[str, ...],
) -> None:
    """Serve an upstream's tools, each call checked against the policy."""
    if not _names_one_upstream(url, upstream):
        raise click.UsageError("give either --url with an http or https address, or a command after --")
    folder = _project_folder(project)
    target = Target(
        name=name,
        command=upstream,
        url=url,
        transport=transport,
        headers=expand_headers(headers, variables),
        timeout=timeout,
        verify=ssl_context(ca_bundle, folder),
    )
    asyncio.run(Gate(target, folder).serve(port_to_serve(http, port)))


def _names_one_upstream(url: str, upstream: tuple[str, ...]) -> bool:
    if upstream:
        return not url
    return url.startswith(("http://", "https://"))


def _project_folder(option: str) -> str:
    if not places.is_expanded(option):
        return os.path.realpath(os.getcwd())
    if not os.path.isdir(option):
        raise click.UsageError(f"--project names {option}, which is not a folder")
    return os.path.realpath(option)


@gate_command.command("wrap", epilog=examples("mb gate wrap db"))
@click.argument("server")
@_file_option
def gate_wrap(server: str, file: str | None) -> None:
    """Put an entry of mcp.json behind the gate."""
    lines = wrap(server, resolver.project_root(os.getcwd()), file)
    click.echo("\n".join(lines))


@gate_command.command("unwrap", epilog=examples("mb gate unwrap db"))
@click.argument("server")
@_file_option
def gate_unwrap(server: str, file: str | None) -> None:
    """Restore an entry that was put behind the gate."""
    lines = unwrap(server, resolver.project_root(os.getcwd()), file)
    click.echo("\n".join(lines))
