"""Where Copilot CLI keeps its files."""

import os

from memory_bank import places

NAME = "copilot"
MCP_FILE = "mcp-config.json"
EVENTS_FILE = "events.jsonl"


def home() -> str:
    return places.agent_dir(NAME)


def chats() -> str:
    """Holds a folder for each chat, named by its id."""
    return os.path.join(home(), "session-state")
