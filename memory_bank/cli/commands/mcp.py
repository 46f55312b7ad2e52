import click

from memory_bank.cli.common import http_option, port_option, port_to_serve


@click.command("mcp")
@click.option("--project", default="", metavar="PATH", help="The project, for calls that name none.")
@http_option
@port_option
def command(project: str, http: bool, port: int | None) -> None:
    """Serve the bank as MCP tools, on stdio or over HTTP."""
    from memory_bank.mcp import server

    server.serve(project, port_to_serve(http, port))
