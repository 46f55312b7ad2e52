"""The part of `self-approval` that keeps an agent from lifting an instruction's denial, or speaking as the user."""

import os
import re
from contextlib import suppress

from memory_bank.bank import instruction_files, instruction_format, resolver
from memory_bank.bank.instruction_files import Instruction
from memory_bank.bank.model import Bank
from memory_bank.capture.journal import chat_key
from memory_bank.errors import MemoryBankError
from memory_bank.events import ToolCall
from memory_bank.guard import Decision, arguments, denials
from memory_bank.guard.acts import Act
from memory_bank.guard.matching import is_within

_RULE = "built-in:self-approval"
_VALUED_FLAGS = "--said --file --deny --supersedes"
_GENERATED_ID = r"(?i)R-[0-9a-f]{8}"

_LIFTS = Decision(
    "deny", _RULE, "only the user may change or remove an instruction that has a denial; suggest it to them", "built-in"
)
_MAY_LIFT = Decision("ask", _RULE, "this may remove an instruction that has a denial; give its id in full", "built-in")
_FORGES = Decision(
    "deny", _RULE, "only the user may write to their own instructions directly; use `mb remember`", "built-in"
)
# What is asked here is asked in projects with no bank too, where no other built-in holds.
_ANSWERS = Decision("deny", _RULE, "only the user may do this, in their own terminal", "built-in")
_EDITS = Decision("deny", _RULE, "only the user may edit an instruction; use `mb remember --supersedes`", "built-in")
_MAY_EDIT = Decision("ask", _RULE, "this may edit an instruction; give the id in full", "built-in")
_CONFIRMS = Decision("ask", _RULE, "this would make an instruction count as the user's own words", "built-in")
_FORGETS = Decision("ask", _RULE, "this may remove an instruction that is the user's own", "built-in")
_SAVES_EVERYWHERE = Decision("ask", _RULE, "this would save an instruction for all the user's projects", "built-in")


def decisions(bank: Bank | None, call: ToolCall, act: Act) -> list[Decision]:
    if act.kind == "Shell":
        return _of_command(bank, act)
    if act.kind == "Write":
        banks = _banks(bank, os.path.dirname(act.words[-1]))
        return [decision for each in banks for decision in _of_write(each, call, act)]
    if act.kind == "Mcp" and call.name.lower().endswith("remember"):
        banks = _banks(bank, str(call.arguments.get("project") or ""))
        return _of_removal(banks, str(call.arguments.get("supersedes") or ""))
    return []


def _banks(own: Bank | None, folder: str) -> list[Bank | None]:
    """The policy's bank, and that of the folder which the act reaches into."""
    if os.path.isabs(folder):
        with suppress(MemoryBankError, OSError, ValueError):
            other = resolver.resolve(folder, may_run_git=False)
            if other and not (own and own.path == other.path):
                return [own, other]
    return [own]


def _of_command(bank: Bank | None, act: Act) -> list[Decision]:
    flags, operands = arguments.split(arguments.given_to_mb(act.words), _VALUED_FLAGS)
    if not operands or arguments.has(flags, "-h --help"):
        return []
    command, target = operands[0], arguments.first(operands[1:])
    if command == "forget":
        return _of_forgetting(_banks(bank, act.folder), target)
    if command == "edit":
        return _of_removal(_banks(bank, act.folder), target) or _of_edit(target)
    if command == "approvals" and (target == "approve" or not arguments.is_known(target)):
        return [_ANSWERS]
    if command == "confirm" and _may_name_instruction(_banks(bank, act.folder), operands[1:]):
        return [_CONFIRMS]
    if command != "remember":
        return []
    found = _of_removal(_banks(bank, act.folder), flags.get("--supersedes", ""))
    if "--user" in flags:
        found.append(_SAVES_EVERYWHERE)
    return found


def _of_removal(banks: list[Bank | None], target: str) -> list[Decision]:
    if not target:
        return []
    denying = [instruction for instruction in _in_force(banks) if instruction.deny]
    if denying and not arguments.is_known(target):
        return [_MAY_LIFT]
    if any(_names(target, instruction) for instruction in denying):
        return [_LIFTS]
    return []


def _of_forgetting(banks: list[Bank | None], target: str) -> list[Decision]:
    """Judge `mb forget`, which for a chat also removes what was taken from its answers."""
    lost = [each for each in _in_force(banks) if _names(target, each) or _names_chat(target, each.chat)]
    if any(each.deny for each in lost):
        return [_LIFTS]
    if not arguments.is_known(target):
        lost = _in_force(banks)
    asked = [_FORGETS] if any(each.is_users_own for each in lost) else []
    return _of_removal(banks, target) or asked


def _names_chat(target: str, chat: str) -> bool:
    """Return True if the target is a chat's id, is the start of its key, or holds that as its record's path does."""
    target = target.strip()
    if not target or not chat:
        return False
    key = chat_key(chat).lower()
    return key == chat_key(target).lower() or key.startswith(target.lower()) or key in target.lower()


def _of_edit(target: str) -> list[Decision]:
    """The editor may be any program, and it gets the whole file, with every other instruction in it."""
    if instruction_format.is_own_id(target):
        return [_EDITS]
    if not arguments.is_known(target):
        return [_MAY_EDIT]
    return []


def _may_name_instruction(banks: list[Bank | None], targets: list[str]) -> bool:
    """An earlier part of the same command may be about to save it."""
    if any(not arguments.is_known(target) or re.fullmatch(_GENERATED_ID, target.strip()) for target in targets):
        return True
    return any(_names(target, instruction) for instruction in _in_force(banks) for target in targets)


def _in_force(banks: list[Bank | None]) -> list[Instruction]:
    return [instruction for bank in banks for instruction in instruction_files.in_force(bank, [])]


def _names(target: str, instruction: Instruction) -> bool:
    return target.strip().lower() == instruction.id.lower()


def _of_write(bank: Bank | None, call: ToolCall, act: Act) -> list[Decision]:
    if any(is_within(path, os.path.realpath(denials.cache_folder())) for path in act.words):
        return [_LIFTS]
    if bank and act.with_contents and _takes_private_file(bank, act):
        return [_FORGES]
    if not any(instruction_files.is_instruction_path(path, bank) for path in act.words):
        return []
    if bank is None or not _is_the_teams(bank, act):
        return [_FORGES]
    return [_LIFTS] if _lifts_denial(bank, call, act) else []


def _takes_private_file(bank: Bank, act: Act) -> bool:
    is_private_folder = is_within(act.words[-1], bank.private) and is_within(bank.private, act.words[-1])
    return is_private_folder and os.path.exists(os.path.join(bank.private, instruction_files.FILE))


def _is_the_teams(bank: Bank, act: Act) -> bool:
    folder = os.path.join(bank.path, instruction_files.TEAM_FOLDER)
    return is_within(act.words[-1].lower(), folder.lower())


def _lifts_denial(bank: Bank, call: ToolCall, act: Act) -> bool:
    """By changing the file that has it, or by writing another that supersedes it."""
    denying = {instruction.id for instruction in instruction_files.in_force(bank, []) if instruction.deny}
    for path, instruction in instruction_files.stored(bank, []):
        if instruction.id in denying and is_within(os.path.realpath(path), act.words[-1]):
            return True
    written = f"{call.command} {dict(call.arguments)}".lower()
    return "supersedes" in written and any(identifier.lower() in written for identifier in denying)
