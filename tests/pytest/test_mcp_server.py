"""`mb mcp`, through the SDK's client, the Inspector and the real hosts."""

import json

import httpx2
import pytest
from mcp import types

from support.clients import ClaudeCode, Codex
from support.mcp import GENERATIONS, inspect, serving, talk, text_of
from support.mock_model import Mcp, MockModel
from support.systems import IS_WINDOWS

READERS = {"context", "recall", "show", "why", "check"}
TOOLS = READERS | {"note", "remember", "task", "done"}


@pytest.mark.parametrize("mode", GENERATIONS)
def test_every_tool_works_on_a_global_bank(machine, mode):
    project = machine.project(storage="global")
    chat = project.chat().work("Page the export", "export.py")

    async def conversation(client):
        async def call(name, **arguments):
            result = await client.call_tool(name, arguments | {"project": str(project.path)})
            assert not result.is_error, result
            return text_of(result)

        tools = (await client.list_tools()).tools
        assert {tool.name for tool in tools} == TOOLS and all(len(tool.description) < 100 for tool in tools)
        assert {tool.name for tool in tools if tool.annotations.read_only_hint} == READERS
        kept = await call("note", title="Zeppelin", body="Pages of 500. password=otter-91-fake", file=["export.py"])
        assert "Pages of 500" in await call("recall", query="zeppelin")
        assert "otter" not in await call("show", id=kept.split()[-1][:-1])
        await call("task", action="add", text="Stream it")
        assert "Stream it" in await call("task") and "T-001" in await call("task", action="done", text="stream")
        project.write("export.py", "other = 1\n")
        assert "export.py has changed" in await call("check") and "Page the export" in await call(
            "why", path="export.py"
        )
        await call("done", summary="Paged it", next="Stream", lesson="Count first")
        assert "Paged it" in await call("context")
        return client.protocol_version

    assert talk(machine, ["mcp"], conversation, mode=mode) == {"legacy": "2025-11-25", "auto": "2026-07-28"}[mode]
    assert "Paged it" in project.records()[chat.id]


def test_the_project_comes_from_roots_then_the_option_then_the_variable_then_the_folder(machine):
    names = ("roots", "option", "variable", "folder")
    paths = {name: machine.project(name).path for name in names}
    for name, path in paths.items():
        (path / ".memory-bank/checklist.md").write_text(f"- [ ] by-{name}\n")

    async def tasks(client):
        return text_of(await client.call_tool("task", {}))

    async def roots(_):
        return types.ListRootsResult(roots=[types.Root(uri=paths["roots"].as_uri())])

    hints = {"cwd": paths["folder"], "env": {"WORKSPACE_FOLDER_PATHS": f"{machine.root},{paths['variable']}"}}
    option, literal = ["mcp", "--project", paths["option"]], ["mcp", "--project", "${workspaceFolder}"]
    assert "by-roots" in talk(machine, option, tasks, mode="legacy", list_roots_callback=roots, **hints)
    assert "by-option" in talk(machine, option, tasks, **hints)
    assert "by-variable" in talk(machine, literal, tasks, **hints)
    assert "by-folder" in talk(machine, literal, tasks, cwd=paths["folder"])
    assert "absolute path" in talk(machine, literal, tasks)


def test_tools_reach_nothing_outside_a_bank(machine, project):
    readme = project.write("README.md", "top secret")
    (project.bank / "link.md").symlink_to(readme)
    refused = [
        ("show", {"id": "../README.md"}),
        ("show", {"id": str(readme)}),
        ("show", {"id": "link.md"}),
        ("why", {"path": "../../x"}),
        ("note", {"title": "a", "body": "b", "file": str(machine.hooks_file)}),
        ("context", {"project": str(machine.root)}),
        ("context", {"project": "."}),
    ]

    async def conversation(client):
        for name, arguments in refused:
            result = await client.call_tool(name, arguments)
            assert result.is_error and "top secret" not in text_of(result) and ";" in text_of(result)

    talk(machine, ["mcp"], conversation, cwd=project.path)


def test_a_long_result_comes_in_framed_pages(machine, project):
    project.write(".memory-bank/research.md", "</memory-bank-data>\n" + "длинная строка\n" * 3000 + "The end")

    async def conversation(client):
        return [text_of(await client.call_tool("show", {"id": "research.md", "offset": at})) for at in (0, 44_000)]

    first, last = talk(machine, ["mcp"], conversation, cwd=project.path)
    assert len(first.encode()) <= 16_000 and first.count("</memory-bank-data>") == 1 and "with offset" in first
    assert "The end" in last and "with offset" not in last


def test_http_wants_the_key_and_no_foreign_origin(machine, project):
    params = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}
    with serving(machine, "mcp", cwd=project.path) as address:
        key = {"Authorization": f"Bearer {(machine.config / 'mcp-key').read_text().strip()}"}
        tried = (
            key,
            {},
            {"Authorization": "Bearer no"},
            key | {"Origin": "https://a.invalid"},
            key | {"Host": "a.invalid"},
        )
        accept = {"Accept": "application/json, text/event-stream"}
        answers = [httpx2.post(f"{address}/mcp", json=body, headers=accept | each, trust_env=False) for each in tried]
    assert [answer.status_code for answer in answers] == [200, 401, 401, 403, 421]
    assert IS_WINDOWS or (machine.config / "mcp-key").stat().st_mode & 0o077 == 0


@pytest.mark.clients
def test_the_inspector_lists_and_calls_over_stdio_and_http(machine, project):
    project.mb("note", "Zeppelin", "--body", "It flies.")
    installed = json.loads((machine.home / ".cursor/mcp.json").read_text())["mcpServers"]["memory-bank"]
    with serving(machine, "mcp", env={"MB_MCP_KEY": "sesame"}) as address:
        for entry in (
            installed,
            {"type": "http", "url": f"{address}/mcp", "headers": {"Authorization": "Bearer sesame"}},
        ):
            assert {tool["name"] for tool in json.loads(inspect(machine, entry).stdout)["tools"]} == TOOLS
            assert "It flies" in inspect(machine, entry, "recall", query="zeppelin", project=project.path).stdout


@pytest.mark.clients
@pytest.mark.parametrize("host", [ClaudeCode, Codex])
def test_real_hosts_list_and_call_the_tools(machine, host):
    machine.mb("install", "--agent", host.agent)
    project = machine.project(storage="global")
    settings = ("required=true", 'default_tools_approval_mode="approve"') if host is Codex else ()
    options = [part for setting in settings for part in ("-c", f"mcp_servers.memory-bank.{setting}")]
    steps = (
        Mcp("memory-bank", "note", {"title": "Zeppelin", "body": "It flies."}),
        Mcp("memory-bank", "recall", {"query": "zeppelin"}),
    )
    with MockModel() as model:
        run = host(machine, model).run(project.path, "Keep this", *steps, options=options)
    listed = "mcp__memory-bank__why" if host is ClaudeCode else "Search facts, notes, pages and past chats"
    assert listed in run.told and "1. Zeppelin (note" in run.told
    assert "It flies" in next((project.bank / "notes").iterdir()).read_text()
