"""The files that a `*** Begin Patch` patch changes, whether a tool got it or a shell command."""

import os

from memory_bank.chats import command_lines
from memory_bank.chats.journal import Entry
from memory_bank.events import ToolCall
from memory_bank.hosts.base import native_paths
from memory_bank.text import host_formats

_PROGRAMS = ("apply_patch", "applypatch")


def entries(source: str, cwd: str = "") -> list[Entry]:
    """Return an entry for each file that the patch edits or deletes."""
    found = []
    for change in host_formats.parse_patch(source):
        found += [Entry("delete", os.path.join(cwd, path)) for path in host_formats.deleted_paths([change])]
        found += [Entry("edit", os.path.join(cwd, path)) for path in host_formats.written_paths([change])]
    return found


def reports_success(output: str) -> bool:
    """Return True if the patch tool printed its success. A command's exit code is only that of its last part."""
    return "Success. Updated the following files" in output or output.strip() == "Done!"


def ends_with_patch(command: str) -> bool:
    """Return True if no more than a quote or a here-document's delimiter follows the command's patch."""
    return len(command.rpartition(host_formats.PATCH_END)[2].split()) <= 1


def applied_by_command(command: str, cwd: str, output: str) -> list[Entry]:
    """Return the entries of the patch that a command applied. One that only writes it to a file has none."""
    if not reports_success(output):
        return []
    steps = command_lines.split_steps(host_formats.without_patches(command).replace("\n", f" {command_lines.NEWLINE} "))
    folders = [step.folder for step in steps if os.path.basename(step.words[0]) in _PROGRAMS]
    if not folders:
        return []
    folder = "" if folders[0] == "." else folders[0]
    source = command.partition(host_formats.PATCH_BEGIN)[2]
    if source.startswith("\\n"):  # as in $'…'
        source = source.replace("\\n", "\n")
    return entries(source, os.path.join(cwd, folder))


def split_call(call: ToolCall, source: str) -> list[ToolCall]:
    """Return a call of a patch tool as one call that deletes and one that writes. A move does both."""
    changes = host_formats.parse_patch(source)
    deletion = call._replace(kind="delete", paths=native_paths(host_formats.deleted_paths(changes), call.cwd))
    writing = call._replace(paths=native_paths(host_formats.written_paths(changes), call.cwd))
    return [each for each in (deletion, writing) if each.paths] or [call]
