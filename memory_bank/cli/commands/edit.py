import shutil
import subprocess
import sys

import click

from memory_bank import hosts
from memory_bank.cli.common import bank_if_any, current_bank, json_option, report
from memory_bank.errors import MemoryBankError
from memory_bank.ops import edit


@click.command("edit")
@click.argument("identifier", metavar="ID")
@click.option("--print", "only_prints", is_flag=True, help="Print PATH:LINE, and open nothing. So does --json.")
@json_option
def command(identifier: str, only_prints: bool, as_json: bool) -> None:
    """Open a note, fact, instruction, task, idea, ADR, plan, handover or page in $VISUAL or $EDITOR."""
    place = edit.of_instruction(bank_if_any(), identifier) or edit.of_item(current_bank(), identifier)
    where = f"{place.path}:{place.line}"
    if only_prints or as_json:
        report({"id": place.id, "path": place.path, "line": place.line}, where, as_json=as_json)
        return
    has_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    if place.is_instruction and not has_terminal and hosts.in_agents_shell():
        raise MemoryBankError("only the user may edit an instruction or fact, in their own terminal; use `mb remember`")
    editor = edit.editor()
    if not editor:
        raise MemoryBankError(f"no editor is set; set $VISUAL or $EDITOR, or open {where}")
    if edit.needs_terminal(editor) and not has_terminal:
        raise MemoryBankError(f"{editor[0]} needs a terminal, and there is none; open {where}")
    program = shutil.which(editor[0])
    if program is None:
        raise MemoryBankError(f"the editor {editor[0]} was not found; correct $VISUAL or $EDITOR, or open {where}")
    _, *arguments = edit.command(editor, place)
    ended = subprocess.run([program, *arguments], stdin=None if has_terminal else subprocess.DEVNULL, check=False)
    if ended.returncode:
        raise MemoryBankError(f"{editor[0]} exited with {ended.returncode}; look at {where}")
