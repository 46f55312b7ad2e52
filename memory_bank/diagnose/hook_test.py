"""`mb hook test`: one sample event through the installed hook and the user's handlers, in a scratch project."""

import os

from memory_bank import files, places
from memory_bank.diagnose import stand_in
from memory_bank.hosts import samples
from memory_bank.user_handlers import launch


def fire(event: str, *, agent: str = "", text: str = "", file: str = "") -> tuple[str, stand_in.Answer, list[str]]:
    """The host that was played, its answer, and the errors that the hook logged. `file` is copied, never touched."""
    with stand_in.stage(agent) as stage:
        stage.env |= {"MB_CONFIG_DIR": os.path.abspath(places.config_dir()), launch.SHOW_PRINTS: "1"}
        path = stage.project / (os.path.basename(file) or "example.py")
        path.write_bytes((files.read_bytes(file) or b"") if file else b"total = 1+2\n")
        stage.new_chat()
        return stage.agent, stage.send(event, **samples.fields(event, text=text, path=str(path))), stage.errors()
