"""MCP clients for tests: the SDK's in either generation of the protocol, and the pinned Inspector."""

import asyncio
import json
import re
import socket
import subprocess
import time
from contextlib import contextmanager

from mcp import Client, StdioServerParameters

from support.clients import client_env, pinned

GENERATIONS = ("legacy", "auto")


def talk(machine, arguments, conversation, *, cwd=None, env=None, **options):
    """Run `mb ARGUMENTS` as a stdio server, and return what `conversation(client)` does."""

    command = [str(part) for part in (*machine.mb_command, *arguments)]
    place = {"cwd": cwd or machine.home, "env": machine.env | (env or {})}

    async def run(program, *rest):
        server = StdioServerParameters(command=program, args=list(rest), **place)
        async with asyncio.timeout(120), Client(server, cache=None, **options) as client:
            return await conversation(client)

    if not machine.forks:
        return asyncio.run(run(*command))
    with machine.forks.relay(command, **place) as relay:
        return asyncio.run(run(*relay))


def text_of(result):
    return "".join(block.text for block in result.content)


@contextmanager
def serving(machine, *arguments, cwd=None, env=None):
    """`mb ARGUMENTS --http`. Yields its address, without the path."""
    command = [*machine.mb_command, *map(str, arguments)]
    command.insert(len(machine.mb_command) + 1, "--http")
    with subprocess.Popen(command, cwd=cwd, env=machine.env | (env or {}), stderr=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127.0.0.1:\d+", server.stderr.readline())[0]
        finally:
            server.terminate()


@contextmanager
def everything(machine, transport):
    """Yields the arguments by which `mb gate` reaches the reference server."""
    if transport == "stdio":
        yield ["--", pinned("mcp-server-everything"), "stdio"]
        return
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command, env = [pinned("mcp-server-everything"), transport], client_env(machine) | {"PORT": str(port)}
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and socket.socket().connect_ex(("127.0.0.1", port)):
                time.sleep(0.1)
            yield ["--url", f"http://127.0.0.1:{port}/{'sse' if transport == 'sse' else 'mcp'}"]
        finally:
            server.kill()


def inspect(machine, entry, tool=None, *, cwd=None, **arguments):
    """Call a tool of a server, given as in mcp.json, or list its tools. Returns the finished process."""
    config = machine.root / "inspector.json"
    config.write_text(json.dumps({"mcpServers": {"it": entry}}))
    call = ["tools/call", "--tool-name", tool] if tool else ["tools/list"]
    call += [part for key, value in arguments.items() for part in ("--tool-arg", f"{key}={value}")]
    command = [pinned("mcp-inspector"), "--cli", "--config", config, "--server", "it", "--method", *call]
    return machine.run(*command, cwd=cwd, env=client_env(machine), code=None)
