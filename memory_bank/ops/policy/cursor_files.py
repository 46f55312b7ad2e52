"""Where Cursor keeps its own permissions."""

import os

from memory_bank import places


def cli_file(project: str | None) -> str:
    """The project's, or with None the user's."""
    if project:
        return os.path.join(project, ".cursor", "cli.json")
    moved = os.path.join(base, "cursor") if (base := os.environ.get("XDG_CONFIG_HOME")) else ""
    return os.path.join(os.environ.get("CURSOR_CONFIG_DIR") or moved or places.agent_dir("cursor"), "cli-config.json")


def other_file(name: str, project: str | None) -> str:
    return os.path.join(os.path.join(project, ".cursor") if project else places.agent_dir("cursor"), name)
