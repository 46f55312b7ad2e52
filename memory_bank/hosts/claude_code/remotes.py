"""The remote of a chat's repository. Claude Code does not note it, but git prints it."""

import re

from memory_bank.hosts.claude_format.events import output_of
from memory_bank.hosts.jsonl import Rows
from memory_bank.hosts.payloads import content_blocks, mapping, string

_ASKS_ORIGIN = re.compile(r"\bgit (?:remote -v|(?:push|pull|fetch)(?: -\S+)*+(?: origin\b| *(?:$|[;&|]|2>)))")
_GOES_ELSEWHERE = re.compile(r"\b(?:cd|pushd|ssh|clone|submodule) | -C |GIT_DIR|--git-dir")
# Example: `To github.com:team/shop.git`, `From github.com:team/shop` or `origin  https://… (fetch)`.
_ORIGIN = re.compile(r"(?m)^(?:To |From |origin\t)(\S*[:/]\S+)(?: \(fetch\))?$")


def shown_in(path: str, cwd: str) -> str:
    """The first URL that git gave for `origin` in the chat's own folder; "" if it gave none."""
    asking = set()
    for row in Rows(path):
        for block in content_blocks(row):
            command = string(mapping(block.get("input")), "command")
            if row.get("cwd") == cwd and _ASKS_ORIGIN.search(command) and not _GOES_ELSEWHERE.search(command):
                asking.add(string(block, "id"))
            elif string(block, "tool_use_id") in asking and (url := _ORIGIN.search(output_of(block.get("content")))):
                return url[1]
    return ""
