"""The denials that hold without a policy file: the built-in ones, and those of standing instructions."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from memory_bank import files, places
from memory_bank.bank import instruction_files, resolver
from memory_bank.bank.instruction_files import Instruction
from memory_bank.bank.model import Bank
from memory_bank.bank.progress_log import LogFiles
from memory_bank.chats.journal import chat_key
from memory_bank.errors import MemoryBankError
from memory_bank.events import ToolCall
from memory_bank.guard import Decision, programs, targets
from memory_bank.guard.matching import Act, comparable, is_within
from memory_bank.guard.policy import Policy, denial_cache_folder, instruction_denials
from memory_bank.guard.wording import redact_and_clip
from memory_bank.text import host_formats

_USER_ONLY_COMMANDS = (["approvals", "approve"], ["policy", "trust"])

# A title, a comment or a merge's marker is no entry.
_NOT_ENTRIES = ("# ", "<!--", "<<<<<<<", "=======", ">>>>>>>", "|||||||")

_SELF_APPROVAL = "built-in:self-approval"
_MB_VALUED_FLAGS = "--said --file --deny --supersedes"
_GENERATED_ID = r"(?i)R-[0-9a-f]{8}"

_DENY_LIFTING = Decision(
    "deny",
    _SELF_APPROVAL,
    "only the user may change or remove an instruction that has a denial; suggest it to them",
    "built-in",
)
_ASK_LIFTING = Decision(
    "ask", _SELF_APPROVAL, "this may remove an instruction that has a denial; give its id in full", "built-in"
)
_DENY_FORGING = Decision(
    "deny", _SELF_APPROVAL, "only the user may write to their own instructions directly; use `mb remember`", "built-in"
)
# What is asked here is asked in projects with no bank too, where no other built-in holds.
_DENY_APPROVING = Decision("deny", _SELF_APPROVAL, "only the user may do this, in their own terminal", "built-in")
_DENY_EDITING = Decision(
    "deny", _SELF_APPROVAL, "only the user may edit an instruction; use `mb remember --supersedes`", "built-in"
)
_ASK_EDITING = Decision("ask", _SELF_APPROVAL, "this may edit an instruction; give the id in full", "built-in")
_ASK_CONFIRMING = Decision(
    "ask", _SELF_APPROVAL, "this would make an instruction count as the user's own words", "built-in"
)
_ASK_FORGETTING = Decision("ask", _SELF_APPROVAL, "this may remove an instruction that is the user's own", "built-in")
_ASK_SAVING_EVERYWHERE = Decision(
    "ask", _SELF_APPROVAL, "this would save an instruction for all the user's projects", "built-in"
)

_QUOTE_BYTES = 900


class Builtins:
    """The built-in checks for one call, whose acts must come in order. Each returns its reason if it objects.

    They run only for a call that `decide._may_meet_builtin` lets through: a new check needs a case there.
    """

    def __init__(self, policy: Policy, call: ToolCall) -> None:
        self._policy = policy
        self._call = call
        self._switched_to = ""  # the branch that an earlier part of the same command checked out

    def decisions(self, act: Act) -> list[Decision]:
        """Return a denial for each check that objects."""
        if act.kind not in ("Shell", "Write"):
            return []
        checks = {
            "wipe": self._wipe,
            "force-push": self._force_push,
            "pipe-to-shell": self._pipe_to_shell,
            "progress-log": self._progress_log,
            "self-approval": self._self_approval,
        }
        found = []
        for name in self._policy.builtins:
            reason = checks[name](act)
            if reason:
                found.append(Decision("deny", f"built-in:{name}", reason, "built-in"))
        return found

    def _wipe(self, act: Act) -> str | None:
        if self._cleans_bank(act):
            return "this would delete files of the memory bank that git does not track; exclude the bank with -e"
        if act.how != "remove" or not act.with_contents:
            return None

        root = os.path.splitdrive(act.words[-1])[0] + os.sep
        protected = {"everything": root, "the home folder": os.path.realpath(places.home())}
        if self._policy.bank:
            protected["the memory bank"] = self._policy.bank.path
            protected["the chats' records"] = self._policy.bank.private
        for name, folder in protected.items():
            if _removal_wipes(act.words[-1], folder):
                return f"this would delete {name}; name only the files that should go"
        return None

    def _cleans_bank(self, act: Act) -> bool:
        bank = self._policy.bank
        if not _is_git(act) or not bank or not bank.repository:
            return False

        cleaned = (
            path for path in targets.git_cleaned_files(act) if is_within(path, bank.path) or is_within(bank.path, path)
        )
        return any(not _has_private_copy(bank, path) for path in cleaned)

    def _force_push(self, act: Act) -> str | None:
        if not _is_git(act):
            return None

        branch = targets.branch_switched_to(act)
        if branch is not None:
            is_certain = programs.is_known(branch) and not act.is_guess
            if is_certain or self._switched_to not in ("main", "master"):  # a doubt does not lead away from these
                self._switched_to = branch
        if targets.overwrites_main(act, self._switched_to):
            return "this would overwrite or delete the main branch on the remote; push to another branch"
        return None

    def _pipe_to_shell(self, act: Act) -> str | None:
        if act.how == "download":
            return "this would run a download unseen; save it to a file and read it first"
        return None

    def _progress_log(self, act: Act) -> str | None:
        bank = self._policy.bank
        if act.kind != "Write" or act.how == "append" or bank is None:
            return None
        path = act.words[-1]
        if not path.lower().endswith(bank.layout.log):
            return None

        edit = self._call.arguments if act.how == "edit" else None
        try:
            is_log = any(is_within(path, part) for part in LogFiles(bank).existing())
            if is_log and drops_log_entries(path, edit):
                return f"{bank.layout.log} is append-only, and this would drop or rewrite entries; add at its end"
        except MemoryBankError:  # a log that cannot be read may need just this repair
            return None
        return None

    def _self_approval(self, act: Act) -> str | None:
        if act.kind == "Shell" and _is_user_only_command(act.words):
            return "only the user may do this, in their own terminal"
        if act.kind == "Write" and self._changes_policy_or_approval(act):
            return "only the user may change a policy or an approval; suggest the change to them"
        return None

    def _changes_policy_or_approval(self, act: Act) -> bool:
        if act.with_contents and _is_config_or_in_its_top(act.words[-1]):
            return True
        return any(map(act.is_within, self._policy.protected_paths()))


def judge_by_instructions(policy: Policy, act: Act, *, is_last_check: bool) -> list[Decision]:
    """Return a denial that quotes the first instruction against the act, if there is one."""
    if not act.is_denied_by_instruction(policy, is_last_check=is_last_check):
        return []

    for instruction, token in instruction_denials(policy.bank, []):
        if not act.is_covered_by(*token, policy.project, widely=True, is_last_check=is_last_check):
            continue
        rule = f"instruction:{instruction.id}"
        reason = f'"{redact_and_clip(instruction.text, _QUOTE_BYTES)}" It denies {redact_and_clip(str(token), 200)}.'
        if not instruction.is_users_own:
            return [Decision("deny", rule, reason, "saved-instruction")]
        if instruction.said:
            reason += (
                f' The user\'s words, which win where they differ: "{redact_and_clip(instruction.said, _QUOTE_BYTES)}"'
            )
        return [Decision("deny", rule, reason, "own-instruction")]
    return []


def denial_problems(bank: Bank | None) -> list[str]:
    """Return the reasons why an instruction's denial may not be enforced, redacted for display."""
    found: list[str] = []
    instruction_denials(bank, found)
    return [redact_and_clip(problem, 500) for problem in found]


def _is_config_or_in_its_top(path: str) -> bool:
    """Return True if the path is our config folder or directly in it.

    On macOS and Windows that is the state folder too, so the worktrees of runs in it are left out.
    """
    if is_within(path, os.path.realpath(places.worktrees_dir())):
        return False
    return comparable(os.path.realpath(places.config_dir())) in (comparable(path), comparable(os.path.dirname(path)))


def _has_private_copy(bank: Bank, path: str) -> bool:
    """Return True if this is the private log, and its copy would bring all of it back."""
    log = LogFiles(bank)
    return is_within(path, log.own) and files.read_bytes(path) == files.read_bytes(log.copy)


def _is_git(act: Act) -> bool:
    return act.kind == "Shell" and programs.program_name(act.words[0]) == "git"


def _removal_wipes(path: str, folder: str) -> bool:
    """Return True if removing `path` takes the folder itself, or all that is in it, as `FOLDER/*` does."""
    if is_within(folder, path):
        return True
    parent, name = os.path.split(path)
    if not parent or name not in ("*", "**"):
        return False
    return is_within(folder, parent) and is_within(parent, folder)


def _is_user_only_command(words: tuple[str, ...]) -> bool:
    if "-h" in words or "--help" in words:
        return False
    operands = [word for word in programs.mb_arguments(words) if not programs.is_flag(word)]
    return operands[:2] in _USER_ONLY_COMMANDS


def drops_log_entries(path: str, arguments: Mapping[str, Any] | None) -> bool:
    """Return True if an edit would lose lines of the log.

    `arguments` are the editing tool's; None means that the file is removed, or replaced by unknown text.
    """
    before = files.read_text(path)
    if arguments is None:
        return _loses_lines(before, "")
    for key in ("content", "contents"):
        if isinstance(arguments.get(key), str):
            return _loses_lines(before, arguments[key])
    for value in arguments.values():
        if isinstance(value, str) and host_formats.PATCH_BEGIN in value:
            return _patch_drops_entries(value, path, before)
    return _loses_lines(before, _after_edits(before, arguments))


def _loses_lines(before: str, after: str) -> bool:
    return bool(_entry_lines(before) - _entry_lines(after))


def _entry_lines(text: str) -> Counter[str]:
    stripped = (line.strip().lstrip("\ufeff") for line in text.splitlines())
    return Counter(line for line in stripped if line and not line.startswith(_NOT_ENTRIES))


def _after_edits(text: str, arguments: Mapping[str, Any]) -> str:
    """Return the text after one replacement of `old_string` by `new_string`, or after a list of such `edits`."""
    edits = arguments.get("edits")
    if not isinstance(edits, list):
        edits = [arguments]
    for edit in edits:
        if not isinstance(edit, Mapping):
            continue
        old = edit.get("old_string")
        new = edit.get("new_string")
        if isinstance(old, str) and isinstance(new, str) and old:
            count = -1 if edit.get("replace_all") else 1
            text = text.replace(old.replace("\r\n", "\n"), new, count)
    return text


def _patch_drops_entries(patch_text: str, path: str, before: str) -> bool:
    removed: list[str] = []
    added: list[str] = []
    for change in host_formats.parse_patch(
        "\n".join(patch_text.splitlines())
    ):  # with the line breaks of `_entry_lines`
        if _has_same_name(change.path, path):
            removed.extend(change.removed)
            added.extend(change.added)
            if change.action != "update" or change.moved_to:
                removed.append(before)
        elif change.moved_to and _has_same_name(change.moved_to, path):
            removed.append(before)
    lost = _entry_lines("\n".join(removed)) & _entry_lines(before)
    return bool(lost - _entry_lines("\n".join(added)))


def _has_same_name(path: str, other: str) -> bool:
    return os.path.basename(path).lower() == os.path.basename(other).lower()


def judge_instruction_change(bank: Bank | None, call: ToolCall, act: Act) -> list[Decision]:
    if act.kind == "Shell":
        return _judge_mb_command(bank, act)
    if act.kind == "Write":
        banks = _banks_reached(bank, os.path.dirname(act.words[-1]))
        return [decision for each in banks for decision in _judge_write(each, call, act)]
    if act.kind == "Mcp" and call.name.lower().endswith("remember"):
        reached = _instructions_reached(bank, str(call.arguments.get("project") or ""))
        return _judge_removal(reached, str(call.arguments.get("supersedes") or ""))
    return []


def _banks_reached(own: Bank | None, folder: str) -> list[Bank | None]:
    """Return the policy's bank, and that of the folder which the act reaches into."""
    if os.path.isabs(folder):
        with suppress(MemoryBankError, OSError, ValueError):
            other = resolver.resolve(folder, may_run_git=False)
            if other and not (own and own.path == other.path):
                return [own, other]
    return [own]


def _instructions_reached(own: Bank | None, folder: str) -> list[Instruction]:
    return [instruction for bank in _banks_reached(own, folder) for instruction in instruction_files.in_force(bank, [])]


def _judge_mb_command(bank: Bank | None, act: Act) -> list[Decision]:
    flags, operands = programs.split_flags(programs.mb_arguments(act.words), _MB_VALUED_FLAGS)
    if not operands or programs.has_flag(flags, "-h --help"):
        return []
    command, target = operands[0], programs.first(operands[1:])
    if command == "approvals" and (target == "approve" or not programs.is_known(target)):
        return [_DENY_APPROVING]
    if command not in ("forget", "edit", "confirm", "remember"):
        return []
    reached = _instructions_reached(bank, act.folder)
    if command == "forget":
        return _judge_forget(reached, target)
    if command == "edit":
        return _judge_removal(reached, target) or _judge_edit(target)
    if command == "confirm":
        return [_ASK_CONFIRMING for each in operands[1:] if _may_name_instruction(reached, each)]
    found = _judge_removal(reached, flags.get("--supersedes", ""))
    if "--user" in flags:
        found.append(_ASK_SAVING_EVERYWHERE)
    return found


def _judge_removal(reached: list[Instruction], target: str) -> list[Decision]:
    denying = [instruction for instruction in reached if instruction.deny]
    if not programs.is_known(target):
        return [_ASK_LIFTING] if denying else []
    return [_DENY_LIFTING for instruction in denying if _names_instruction(target, instruction)]


def _judge_forget(reached: list[Instruction], target: str) -> list[Decision]:
    """Judge `mb forget`, which for a chat also removes what was taken from its answers."""
    lost = [each for each in reached if _names_instruction(target, each) or _names_chat(target, each.chat)]
    if any(each.deny for each in lost):
        return [_DENY_LIFTING]
    if not programs.is_known(target):
        lost = reached
    return _judge_removal(reached, target) or [_ASK_FORGETTING for each in lost if each.is_users_own]


def _names_chat(target: str, chat: str) -> bool:
    """Return True if the target is a chat's id, is the start of its key, or holds that as its record's path does."""
    target = target.strip()
    if not target or not chat:
        return False
    key = chat_key(chat).lower()
    return key == chat_key(target).lower() or key.startswith(target.lower()) or key in target.lower()


def _judge_edit(target: str) -> list[Decision]:
    """Judge `mb edit`.

    The editor may be any program, and it gets the whole file, with every other instruction in it.
    """
    if instruction_files.is_own_id(target):
        return [_DENY_EDITING]
    if not programs.is_known(target):
        return [_ASK_EDITING]
    return []


def _may_name_instruction(reached: list[Instruction], target: str) -> bool:
    """Return True if the target may be an instruction's id, even of one that the same command is about to save."""
    if not programs.is_known(target) or re.fullmatch(_GENERATED_ID, target.strip()):
        return True
    return any(_names_instruction(target, instruction) for instruction in reached)


def _names_instruction(target: str, instruction: Instruction) -> bool:
    return target.strip().lower() == instruction.id.lower()


def _judge_write(bank: Bank | None, call: ToolCall, act: Act) -> list[Decision]:
    if any(is_within(path, os.path.realpath(denial_cache_folder())) for path in act.words):
        return [_DENY_LIFTING]
    if bank and act.with_contents and _removes_private_instructions(bank, act):
        return [_DENY_FORGING]
    if not any(instruction_files.is_instruction_path(path, bank) for path in act.words):
        return []
    if bank is None or not _is_in_team_folder(bank, act):
        return [_DENY_FORGING]
    return [_DENY_LIFTING] if _lifts_denial(bank, call, act) else []


def _removes_private_instructions(bank: Bank, act: Act) -> bool:
    is_private_folder = is_within(act.words[-1], bank.private) and is_within(bank.private, act.words[-1])
    return is_private_folder and os.path.exists(os.path.join(bank.private, instruction_files.FILE))


def _is_in_team_folder(bank: Bank, act: Act) -> bool:
    folder = os.path.join(bank.path, instruction_files.TEAM_FOLDER)
    return is_within(act.words[-1].lower(), folder.lower())


def _lifts_denial(bank: Bank, call: ToolCall, act: Act) -> bool:
    """Return True if the write changes the file of an instruction with a denial, or supersedes that instruction."""
    denying = {instruction.id for instruction in instruction_files.in_force(bank, []) if instruction.deny}
    for path, instruction in instruction_files.stored(bank, []):
        if instruction.id in denying and is_within(os.path.realpath(path), act.words[-1]):
            return True
    written = f"{call.command} {dict(call.arguments)}".lower()
    return "supersedes" in written and any(identifier.lower() in written for identifier in denying)
