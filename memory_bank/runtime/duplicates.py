"""One event can reach several of our entries: the user's, a project's committed one, and in Cursor, Claude Code's.

Which of them a host has loaded cannot be told from the files (a cloud agent ignores the user's), so they race, and
the first takes the event.
"""

import os
import sys
import time
import zlib
from contextlib import suppress

from memory_bank import files, hosts, places
from memory_bank.events import Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memory_bank.hosts.base import Host

_KEPT_SECONDS = 600
_TIDYING_EVENTS = ("sessionStart", "stop")


def is_taken(event: Event, host: "Host") -> bool:
    """Whether another entry has this event. The same entry always gets a repeat, as it would alone."""
    agent = places.current_agent()
    is_committed = hosts.PROJECT_ARGUMENT in sys.argv[1:]
    if not is_committed and agent == event.host and not _has_rivals(event, host):
        return False
    entry = f"{agent} {zlib.crc32(os.getcwdb())}" if is_committed else f"{agent} user"
    call_id = event.tool.id if event.tool else None
    identity = ascii((event.chat_id, event.turn_id, call_id, event.roots))
    folder = os.path.join(places.state_dir(), "taken")
    path = os.path.join(folder, f"{event.name}.{zlib.crc32(identity.encode()):08x}")
    files.make_private_dir(folder)
    if event.name in _TIDYING_EVENTS:
        _tidy(folder)
    # Appends are ordered, so all see the same first line.
    files.append(path, f"{entry}\n".encode())
    winner = files.read_text(path).partition("\n")[0]
    return winner not in (entry, "")


def _has_rivals(event: Event, host: "Host") -> bool:
    if host.also_runs_hooks_of and hosts.is_installed(host.also_runs_hooks_of):
        return True
    return hosts.is_in_project(event.host, event.roots)


def _tidy(folder: str) -> None:
    for name in files.names_in(folder):
        path = os.path.join(folder, name)
        with suppress(FileNotFoundError, *files.IN_USE):
            if time.time() - os.path.getmtime(path) > _KEPT_SECONDS:
                os.unlink(path)
