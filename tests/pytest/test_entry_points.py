"""The list of MCP tools, the gate's headers, and what `mb recall` loads."""

import subprocess
import sys
from pathlib import Path

import pytest

from memory_bank import places
from memory_bank.bank import resolver
from memory_bank.chats import records
from memory_bank.errors import MemoryBankError
from memory_bank.gate.upstream import expand_headers
from memory_bank.ops import catch_up
from support.mcp import talk

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.real_processes
def test_the_server_offers_exactly_the_named_tools(machine):
    listed = talk(machine, ["mcp"], lambda client: client.list_tools())
    assert tuple(tool.name for tool in listed.tools) == places.MCP_TOOLS


@pytest.mark.parametrize(
    ("headers", "by_variable", "expected"),
    [
        ([" X-Team : red "], [], {"X-Team": "red"}),
        (["Authorization: Bearer ${WORD}"], [], {"Authorization": "Bearer sesame"}),
        (["A: ${env:WORD}"], [], {"A": "sesame"}),
        (["A: ${BLANK:-no # key}"], [], {"A": "no # key"}),
        (["A: ${BLANK:-}"], [], {"A": ""}),
        (["A: first"], ["A=WORD"], {"A": "sesame"}),
    ],
)
def test_headers_are_expanded(monkeypatch, headers, by_variable, expected):
    monkeypatch.setenv("WORD", "sesame")
    monkeypatch.setenv("BLANK", "")
    assert expand_headers(headers, by_variable) == expected


@pytest.mark.parametrize("header", ["no colon", "two words: x", "A: é", "A: one\ntwo"])
def test_a_malformed_header_is_refused(header):
    with pytest.raises(MemoryBankError, match="Name: value"):
        expand_headers([header], [])


@pytest.mark.parametrize("module", ["search", "reports", "work", "settings"])
def test_everyday_commands_start_without_the_heavy_libraries(module):
    script = f"import sys, memory_bank.cli.main, memory_bank.cli.commands.{module}; print(*sys.modules)"
    process = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True)
    heavy = {"asyncio", "filelock", "markdown_it", "mcp", "numpy", "pydantic", "rich", "tree_sitter"}
    assert not heavy & set(process.stdout.split())


def test_a_reading_command_takes_the_lock_only_when_there_is_something_to_merge(project, monkeypatch):
    chat = project.chat()
    chat.prompt("Round the totals")
    bank = resolver.require(str(project.path))
    catch_up.if_possible(bank)
    (retired,) = records.merged_journals(bank)
    merges = []
    monkeypatch.setattr(catch_up, "all_chats", lambda *_, **__: merges.append(1))
    catch_up.if_possible(bank)
    assert not merges
    with open(retired.path, "rb+") as file:  # a hook that had opened the journal writes late
        file.write(file.read())
    catch_up.if_possible(bank)
    assert merges
