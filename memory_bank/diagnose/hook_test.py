"""`mb hook test`: one sample event through the installed hook and the user's handlers, in a scratch project."""

import os
from typing import NamedTuple

from memory_bank import files, places
from memory_bank.diagnose import stand_in
from memory_bank.hosts import samples
from memory_bank.user_handlers import launch


class Trial(NamedTuple):
    agent: str  # the host that was played
    result: stand_in.Answer
    errors: list[str]  # those that the hook logged


def fire(event: str, *, agent: str = "", text: str = "", file: str = "") -> Trial:
    """Send one sample event through the installed hook and the user's handlers. `file` is copied, never touched."""
    with stand_in.playing(agent) as host:
        host.env |= {"MB_CONFIG_DIR": os.path.abspath(places.config_dir()), launch.SHOW_PRINTS: "1"}
        path = host.project / (os.path.basename(file) or "example.py")
        content = files.read_bytes(file) if file else b"total = 1+2\n"
        path.write_bytes(content or b"")
        host.new_chat()
        result = host.send(event, **samples.event_fields(event, text=text, path=str(path)))
        return Trial(host.agent, result, host.errors())
