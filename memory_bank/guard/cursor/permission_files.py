"""Where Cursor keeps its own permissions."""

import os

from memory_bank import places


def cli_file(project: str | None) -> str:
    """The project's, or with None the user's."""
    if project:
        return os.path.join(project, ".cursor", "cli.json")
    return os.path.join(_cli_folder(), "cli-config.json")


def _cli_folder() -> str:
    if folder := os.environ.get("CURSOR_CONFIG_DIR"):
        return folder
    if base := os.environ.get("XDG_CONFIG_HOME"):
        return os.path.join(base, "cursor")
    return places.agent_dir("cursor")


def other_file(name: str, project: str | None) -> str:
    if project:
        return os.path.join(project, ".cursor", name)
    return os.path.join(places.agent_dir("cursor"), name)
