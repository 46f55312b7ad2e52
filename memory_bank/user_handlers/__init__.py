"""The user's own handlers: Python files in their config directory, each run in a process of its own."""

import os

from memory_bank import places


def folder() -> str:
    return os.path.abspath(os.path.join(places.config_dir(), "handlers"))
