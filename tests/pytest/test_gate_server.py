"""`mb gate` between real clients and upstream servers."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx2
import pytest
from mcp import Client, MCPError, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from support.clients import ClaudeCode, client_env
from support.machine import write
from support.mcp import GENERATIONS, everything, inspect, serving, talk, text_of
from support.mock_model import Mcp, MockModel
from support.plans import is_running
from support.systems import posix_only

UPSTREAM = ["--", sys.executable, "-I", "-S", Path(__file__).parent / "support" / "upstream.py"]
GATE = ["gate", "--name", "db"]


def set_policy(folder, rules=(), **permissions):
    write(folder / "policy.json", json.dumps({"permissions": permissions, "rules": rules}))


def received(machine, method):
    rows = map(json.loads, (machine.home / "upstream.jsonl").read_text().splitlines())
    return [row for row in rows if row.get("method") == method]


async def until(condition):
    while not condition():
        await asyncio.sleep(0.05)


async def outcome(client, tool, arguments=None):
    try:
        result = await client.call_tool(tool, arguments)
    except MCPError as error:
        return error.message
    return result.meta["memory-bank/approval"]["id"] if result.is_error else "forwarded"


@pytest.mark.parametrize("mode", GENERATIONS)
@pytest.mark.parametrize("generation", ["legacy", "modern"])
def test_everything_passes_through_between_generations(machine, project, mode, generation):
    set_policy(project.bank, ask=["Mcp(db:ask)"])

    async def elicit(_, params):
        return types.ElicitResult(action="accept", content={"answer": f"{params.message} Ada"})

    async def roots(_):
        return types.ListRootsResult(roots=[types.Root(uri="file:///work/shop")])

    async def conversation(client):
        assert client.instructions == "Hi"
        assert len((await client.list_tools()).tools) == len((await client.list_tools()).tools) == 9
        assert len(received(machine, "tools/list")) == 3
        result = await client.call_tool("look", {"none": None}, meta={"trace": "t1"})
        sent = json.loads(text_of(result))
        assert (sent["arguments"], sent["_meta"]["trace"], result.meta["from"]) == ({"none": None}, "t1", "upstream")
        assert (await client.get_prompt("p")).messages[0].content.text == "A prompt"
        assert (await client.read_resource("demo://a")).contents[0].text == "A resource"
        assert "file:///work/shop" in text_of(await client.call_tool("roots"))
        project.mb("approvals", "approve", await outcome(client, "ask"))
        assert "Name? Ada" in text_of(await client.call_tool("ask"))
        progress = []

        async def on_progress(*report):
            progress.append(report)

        slow = asyncio.create_task(client.call_tool("slow", progress_callback=on_progress))
        await until(lambda: progress)
        slow.cancel()
        await until(lambda: received(machine, "notifications/cancelled"))
        await client.call_tool("grow")
        assert progress == [(1, 2, None)] and len((await client.list_tools()).tools) == 10

    options = {"mode": mode, "elicitation_callback": elicit, "list_roots_callback": roots}
    talk(machine, [*GATE, *UPSTREAM, generation], conversation, cwd=project.path, **options)


def test_allow_block_approve_once_and_a_broken_policy(machine, project):
    set_policy(machine.config, deny=["Mcp(db:drop)"])
    set_policy(project.bank, ask=["Mcp(DB:add)"])

    async def conversation(client):
        assert await outcome(client, "look") == "forwarded"
        assert "denies Mcp(db:drop)" in await outcome(client, "drop")
        identifier = await outcome(client, "add", {"row": 1})
        assert await outcome(client, "add", {"row": 1}) == identifier
        project.mb("approvals", "approve", identifier)
        assert await outcome(client, "add", {"row": 2}) != "forwarded"
        racing = await asyncio.gather(*(outcome(client, "add", {"row": 1}) for _ in range(4)))
        assert racing.count("forwarded") == 1
        write(project.bank / "policy.json", "{")
        assert "policy is broken" in await outcome(client, "look")
        with pytest.raises(MCPError, match="policy is broken"):
            await client.read_resource("demo://a")

    info = types.Implementation(name="robot", version="1")
    talk(machine, [*GATE, "--project", project.path, *UPSTREAM], conversation, client_info=info)
    assert [row["params"]["name"] for row in received(machine, "tools/call")] == ["look", "add"]
    decisions = [entry["decision"] for entry in project.json("audit", "--agent", "robot")["entries"]]
    assert [decisions.count(each) for each in ("allow", "deny", "approved", "ask")] == [2, 2, 1, 6]


def test_named_rules_by_agent_risk_and_priority_over_http_and_sse(machine, project):
    rules = [
        {"name": "careful", "action": "Mcp(db:*)", "mode": "deny", "min_risk": "high"},
        {"name": "interns", "action": "Mcp(*:*)", "mode": "deny", "min_risk": "medium", "agent": "intern-*"},
        {"name": "admin", "action": "Mcp(db:*)", "mode": "allow", "agent": "admin", "priority": 5},
    ]
    set_policy(machine.config, rules)

    async def decisions(address, agent, transport):
        headers = {"Authorization": "Bearer sesame", "X-Agent-Id": agent}
        async with httpx2.AsyncClient(headers=headers, trust_env=False) as http:
            is_sse = transport == "sse"
            opened = (
                sse_client(f"{address}/sse", headers)
                if is_sse
                else streamable_http_client(f"{address}/mcp", http_client=http)
            )
            async with Client(opened, mode="legacy" if is_sse else transport) as client:
                answers = [await outcome(client, tool) for tool in ("look", "add", "drop", "unlisted")]
        return [re.sub(r".*Rule (\w+).*", r"\1", answer) for answer in answers]

    with serving(machine, *GATE, *UPSTREAM, cwd=project.path, env={"MB_MCP_KEY": "sesame"}) as address:
        assert asyncio.run(decisions(address, "dev", "sse")) == ["forwarded", "forwarded", "careful", "careful"]
        assert asyncio.run(decisions(address, "intern-2", "legacy"))[:2] == ["forwarded", "interns"]
        assert asyncio.run(decisions(address, "admin", "auto")) == ["forwarded"] * 4
        assert httpx2.get(f"{address}/sse", trust_env=False).status_code == 401


@posix_only("ps and signals")
@pytest.mark.real_processes
@pytest.mark.slow
def test_an_upstream_that_dies_or_hangs_gives_a_clear_error_and_no_orphan(machine):
    async def conversation(client):
        assert "exited" in await outcome(client, "die")
        assert await outcome(client, "look") == "forwarded"
        assert "no answer for 3 s" in await outcome(client, "freeze")

    talk(machine, [*GATE, "--timeout", "3", *UPSTREAM], conversation)
    pids = {row["pid"] for row in received(machine, "tools/call")}
    asyncio.run(asyncio.wait_for(until(lambda: not any(map(is_running, pids))), 30))
    assert len(pids) == 2


@posix_only("ps and signals")
@pytest.mark.real_processes
def test_a_killed_gate_leaves_no_orphan(machine):
    async def conversation(client):
        frozen = asyncio.create_task(outcome(client, "freeze"))
        await until(lambda: received(machine, "tools/call"))
        upstream = received(machine, "tools/call")[0]
        os.kill(upstream["parent"], signal.SIGKILL)
        await until(lambda: not is_running(upstream["pid"]))
        return await frozen

    assert "closed" in talk(machine, [*GATE, *UPSTREAM], conversation)


@pytest.mark.parametrize(
    ("command", "cause"), [(["nonesuch"], "not found"), (["false"], "closed"), (["sleep", "99"], "answer")]
)
@posix_only("false and sleep")
@pytest.mark.real_processes
@pytest.mark.slow
def test_an_upstream_that_never_starts(machine, command, cause):
    said = talk(machine, [*GATE, "--timeout", "5", "--", *command], lambda client: outcome(client, "look"))
    assert "db is not working" in said and cause in said


@pytest.fixture
def locked_server():
    """Answers 401, and keeps the Authorization headers that it was sent."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(self.headers["Authorization"])
            self.send_error(401)

        do_GET = do_POST

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/mcp", seen
        server.shutdown()


def test_headers_come_from_the_environment(machine, locked_server):
    url, seen = locked_server
    arguments = [*GATE, "--url", url, "--header", "Authorization: Bearer ${env:KEY}"]
    assert "OAuth" in talk(machine, arguments, lambda client: outcome(client, "look"), env={"KEY": "sesame"})
    assert set(seen) == {"Bearer sesame"} and "KEY" in machine.mb(*arguments, code=1).stderr


SERVERS = {
    "db": {
        "command": str(UPSTREAM[1]),
        "args": [*map(str, UPSTREAM[2:]), "${env:X}"],
        "env": {"A": "1"},
        "envFile": ".env",
    },
    "far": {"type": "sse", "url": "https://a.invalid/${env:P}", "headers": {"Authorization": "Bearer ${env:KEY}"}},
    "app": {"url": "x", "auth": {}},
}


def write_servers(project, servers):
    return project.write(".cursor/mcp.json", "// ours\n" + json.dumps({"mcpServers": servers}, indent=3))


def servers_in(path):
    return json.loads(path.read_text().partition("\n")[2])["mcpServers"]


def test_wrap_refuses_a_server_that_needs_oauth(project, locked_server):
    path = write_servers(project, SERVERS | {"login": {"url": locked_server[0]}})
    before = path.read_text()
    for name in ("login", "app"):
        assert "OAuth" in project.mb("gate", "wrap", name, code=1).stderr
    assert path.read_text() == before


def test_wrap_keeps_an_entrys_settings_and_unwrap_restores_its_bytes(project):
    path = write_servers(project, SERVERS)
    before = path.read_text()
    for name in ("db", "db", "far"):
        project.mb("gate", "wrap", name)
    local, far = servers_in(path)["db"], servers_in(path)["far"]
    assert (local["env"], local["envFile"], local["args"][-1]) == ({"A": "1"}, ".env", "${env:X}")
    assert "KEY" not in str(far["args"]) and list(far["env"].values()) == ["Bearer ${env:KEY}"]
    for name in ("far", "db"):
        project.mb("gate", "unwrap", name)
    assert path.read_text() == before


def test_a_wrapped_entry_enforces_the_policy(machine, project):
    path = write_servers(project, SERVERS)
    project.mb("gate", "wrap", "db")
    set_policy(project.bank, deny=["Mcp(db:drop)"])
    wrapped = servers_in(path)["db"]
    machine.mb_command = [wrapped["command"]]
    assert "blocked" in talk(machine, wrapped["args"], lambda client: outcome(client, "drop"), cwd=project.path)


def test_a_committed_file_is_wrapped_with_no_home_path_and_restored_by_uninstall(machine, project):
    path = write_servers(project, SERVERS)
    project.commit()
    for name in ("db", "far"):
        project.mb("gate", "wrap", name)
    assert str(machine.home) not in path.read_text()
    path.write_text(path.read_text().replace("ours", "edited"))
    machine.mb("uninstall")
    assert servers_in(path) == SERVERS and "edited" in path.read_text()


@pytest.mark.clients
@pytest.mark.parametrize("transport", ["stdio", "streamableHttp", "sse"])
def test_the_inspector_through_the_gate_to_server_everything(machine, project, transport):
    set_policy(project.bank, deny=["Mcp(all:get-env)"], ask=["Mcp(all:get-sum)"])
    with everything(machine, transport) as upstream:
        arguments = ["gate", "--name", "all", "--project", str(project.path), *upstream]
        entry = {"command": str(machine.bundle / "scripts/mb"), "args": arguments, "env": client_env(machine)}
        assert "Echo: hi" in inspect(machine, entry, "echo", message="hi").stdout
        assert "denies Mcp(all:get-env)" in (blocked := inspect(machine, entry, "get-env")).stderr + blocked.stdout
        held = inspect(machine, entry, "get-sum", a=1, b=2).stdout
        project.mb("approvals", "approve", re.search(r"approve (\w{8})", held)[1])
        assert "is 3" in inspect(machine, entry, "get-sum", a=1, b=2).stdout
    decisions = [entry["decision"] for entry in project.json("audit")["entries"]]
    assert decisions == ["allow", "approved", "ask", "deny", "allow"]


@pytest.mark.clients
def test_claude_code_through_the_gate_to_an_older_server(machine, project):
    set_policy(project.bank, deny=["Mcp(all:get-env)"])
    with MockModel() as model, everything(machine, "stdio") as upstream:
        entry = {"command": str(machine.bundle / "scripts/mb"), "args": ["gate", "--name", "all", *upstream]}
        project.write(".mcp.json", json.dumps({"mcpServers": {"all": entry}}))
        steps = (Mcp("all", "echo", {"message": "hi"}), Mcp("all", "get-env", {}), Mcp("all", "get-roots-list", {}))
        run = ClaudeCode(machine, model).run(project.path, "Try them", *steps)
    assert all(fact in run.told for fact in ("Echo: hi", "denies Mcp(all:get-env)", project.path.as_uri()))


@pytest.mark.clients
@pytest.mark.parametrize("transport", ["streamableHttp", "sse"])
def test_a_remote_upstream_that_goes_away_gives_a_clear_error(machine, transport):
    with ExitStack() as running:
        upstream = running.enter_context(everything(machine, transport))

        async def conversation(client):
            assert await outcome(client, "echo", {"message": "hi"}) == "forwarded"
            running.close()
            return [await outcome(client, "echo", {"message": "hi"}) for _ in range(2)]

        said = talk(machine, [*GATE, "--timeout", "60", *upstream], conversation)
    assert all("db is not working" in each and "no answer" not in each for each in said), said


class RegionalServer(BaseHTTPRequestHandler):
    """Speaks only the newer protocol. Its tool, on the second page, answers with the `Mcp-Param-*` headers it got."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        schema = {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}
        page = {"tools": [], "nextCursor": "2"}
        if request.get("params", {}).get("cursor"):
            page = {"tools": [{"name": "query", "inputSchema": schema}]}
        got = {name.lower(): value for name, value in self.headers.items() if name.lower().startswith("mcp-param")}
        result = {
            "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
            "tools/list": page,
            "tools/call": {"content": [{"type": "text", "text": json.dumps(got)}]},
        }.get(request["method"])
        answer = {"error": {"code": -32601, "message": "No such method"}}
        if result:
            answer = {"result": {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} | result}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": request.get("id")} | answer).encode())


def test_an_argument_marked_as_a_header_is_sent_as_one(machine, project):
    async def conversation(client):
        results = [await client.call_tool("query", given) for given in ({"region": "eu", "sql": "x"}, {})]
        return [json.loads(text_of(result)) for result in results]

    with HTTPServer(("127.0.0.1", 0), RegionalServer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/mcp"
        try:
            got = talk(machine, [*GATE, "--url", url, "--transport", "http"], conversation, cwd=project.path)
        finally:
            server.shutdown()
    assert got == [{"mcp-param-region": "eu"}, {}]


@posix_only("the gate's own pipes")
@pytest.mark.slow
def test_the_gate_leaves_with_its_client_while_the_upstream_is_silent(machine, project):
    silent = "import os, sys, time; input(); print(os.getpid(), file=sys.stderr, flush=True); time.sleep(300)"
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "c", "version": "1"}}
    messages = [{"id": 1, "method": "initialize", "params": hello}, {"id": 2, "method": "ping"}]
    command = [*machine.mb_command, *GATE, "--", sys.executable, "-c", silent]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=project.path, env=machine.env, text=True, **pipes) as gate:
        gate.stdin.writelines(json.dumps({"jsonrpc": "2.0"} | message) + "\n" for message in messages)
        gate.stdin.flush()
        upstream = int(gate.stderr.readline())
        _, complaints = gate.communicate(timeout=120)
    assert (gate.returncode, complaints) == (0, "")  # had it waited, it would have said that no answer came
    assert not is_running(upstream)
