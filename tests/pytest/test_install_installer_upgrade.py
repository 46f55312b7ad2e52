"""Upgrading from the released version. The fixture is what its `mb install --guard` wrote for Cursor and Codex."""

import json
import sys

import pytest

from support.machine import REPO, Machine, snapshot, write

RELEASED = REPO / "tests" / "fixtures" / "installed-0.1.0"


@pytest.mark.skipif(sys.platform == "win32", reason="on Windows an upgrade replaces the released entries")
def test_an_upgrade_leaves_cursors_and_codexs_entries_byte_for_byte(tmp_path):
    """Codex's approval of a hook depends on its text."""
    machine = Machine(tmp_path, "Zoë Smith")
    released = {
        machine.home / f".{name}": content.replace(b"{home}", bytes(machine.home))
        for name, content in snapshot(RELEASED).items()
    }
    assert len(released) == 4
    for path, content in released.items():
        write(path, content)

    machine.mb("install", "--guard")

    assert {path: path.read_bytes() for path in released} == released
    project = machine.project()
    project.chat().work("Page the export")
    (group,) = json.loads(released[machine.home / ".codex" / "hooks.json"])["hooks"]["SessionStart"]
    payload = json.dumps({"hook_event_name": "SessionStart", "session_id": "next", "cwd": str(project.path)})
    assert "Page the export" in machine.run("sh", "-c", group["hooks"][0]["command"], stdin=payload).stdout
