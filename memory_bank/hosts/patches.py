"""The files that a `*** Begin Patch` patch changes, whether a tool got it or a shell command."""

import os

from memory_bank.capture import chains
from memory_bank.capture.entries import Entry
from memory_bank.text import patch

_PROGRAMS = ("apply_patch", "applypatch")


def entries(source: str, cwd: str = "") -> list[Entry]:
    found = []
    for change in patch.parse(source):
        found += [Entry("delete", os.path.join(cwd, path)) for path in patch.deleted_paths([change])]
        found += [Entry("edit", os.path.join(cwd, path)) for path in patch.written_paths([change])]
    return found


def has_applied(output: str) -> bool:
    """By what the patch tool printed, since a command's exit code is that of its last part."""
    return "Success. Updated the following files" in output or output.strip() == "Done!"


def is_last_in(command: str) -> bool:
    """Whether no more than a quote or a here-document's delimiter follows the patch."""
    return len(command.rpartition(patch.END)[2].split()) <= 1


def of_command(command: str, cwd: str, output: str) -> list[Entry]:
    """Nothing for a command that only holds a patch, as one that writes it to a file does."""
    if not has_applied(output):
        return []
    steps = chains.split(patch.without_bodies(command).replace("\n", f" {chains.NEWLINE} "))
    folders = [step.folder for step in steps if os.path.basename(step.words[0]) in _PROGRAMS]
    if not folders:
        return []
    folder = "" if folders[0] == "." else folders[0]
    source = command.partition(patch.BEGIN)[2]
    if source.startswith("\\n"):  # as in $'…'
        source = source.replace("\\n", "\n")
    return entries(source, os.path.join(cwd, folder))
