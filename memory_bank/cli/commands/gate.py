import os

import click

from memory_bank.bank import resolver
from memory_bank.cli.common import http_option, port_option, port_to_serve

_file_option = click.option("--file", metavar="PATH", help="By default the project's .cursor/mcp.json, then yours.")


class _Gate(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_serving = bool(args) and args[0] not in (*self.commands, "-h", "--help")
        return super().parse_args(ctx, ["serve", *args] if is_serving else args)


@click.group("gate", cls=_Gate)
def command() -> None:
    """Put the policy in front of an MCP server.

    `mb gate --name NAME (-- COMMAND... | --url URL)` is short for `mb gate serve`.
    """


@command.command("serve")
@click.option("--name", required=True, help="The server's name in Mcp(NAME:tool) rules.")
@click.option("--url", default="", metavar="URL", help="An upstream that speaks Streamable HTTP or SSE.")
@click.option(
    "--transport", type=click.Choice(["auto", "http", "sse"]), default="auto", help="Which one the URL speaks."
)
@click.option("--header", "headers", multiple=True, metavar="'NAME: VALUE'", help="${VAR} is expanded. Repeatable.")
@click.option(
    "--header-env", "variables", multiple=True, metavar="NAME=VAR", help="A header from a variable. Repeatable."
)
@click.option("--project", default="", metavar="PATH", help="Whose bank's policy applies. By default, this folder's.")
@click.option(
    "--timeout", type=click.FloatRange(0.1), default=120, show_default=True, help="Seconds of silence allowed."
)
@http_option
@port_option
@click.argument("upstream", nargs=-1, metavar="[-- COMMAND...]")
def serve(
    name: str,
    url: str,
    transport: str,
    headers: tuple[str, ...],
    variables: tuple[str, ...],
    project: str,
    timeout: float,
    http: bool,
    port: int | None,
    upstream: tuple[str, ...],
) -> None:
    """Serve an upstream's tools, each call checked against the policy."""
    if bool(url) == bool(upstream) or (url and not url.startswith(("http://", "https://"))):
        raise click.UsageError("give either --url with an http or https address, or a command after --")
    import asyncio

    from memory_bank.gate import server, target
    from memory_bank.mcp import projects

    if projects.is_expanded(project) and not os.path.isdir(project):
        raise click.UsageError(f"--project names {project}, which is not a folder")
    folder = os.path.realpath(project if projects.is_expanded(project) else os.getcwd())
    reached = target.Target(name, upstream, url, transport, target.expand_headers(headers, variables), timeout)
    asyncio.run(server.Gate(reached, folder).serve(port_to_serve(http, port)))


@command.command("wrap")
@click.argument("server")
@_file_option
def wrap_entry(server: str, file: str | None) -> None:
    """Put an entry of mcp.json behind the gate."""
    from memory_bank.gate import wrap

    click.echo("\n".join(wrap.wrap(server, resolver.project_root(os.getcwd()), file)))


@command.command("unwrap")
@click.argument("server")
@_file_option
def unwrap_entry(server: str, file: str | None) -> None:
    """Restore an entry that was put behind the gate."""
    from memory_bank.gate import wrap

    click.echo("\n".join(wrap.unwrap(server, resolver.project_root(os.getcwd()), file)))
