"""The built-in denials. Each check takes one act, and returns its reason if it objects."""

import os

from memory_bank import files, places
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.events import ToolCall
from memory_bank.guard import Decision, arguments, policy, trust
from memory_bank.guard.acts import Act
from memory_bank.guard.matching import comparable, is_within

_USER_ONLY_COMMANDS = (["approvals", "approve"], ["policy", "trust"])


class Builtins:
    """The checks for one call, whose acts must come in order."""

    def __init__(self, rules: policy.Policy, call: ToolCall) -> None:
        self._policy = rules
        self._call = call
        self._switched_to = ""  # the branch that an earlier part of the same command checked out

    def decisions(self, act: Act) -> list[Decision]:
        """A denial for each check that objects."""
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

        from memory_bank.guard import git_commands

        cleaned = (
            path for path in git_commands.cleaned_files(act) if is_within(path, bank.path) or is_within(bank.path, path)
        )
        return any(not _has_private_copy(bank, path) for path in cleaned)

    def _force_push(self, act: Act) -> str | None:
        if not _is_git(act):
            return None

        from memory_bank.guard import git_commands

        branch = git_commands.branch_switched_to(act)
        if branch is not None:
            self._switched_to = branch
        if git_commands.overwrites_main(act, self._switched_to):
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

        from memory_bank.bank.log_files import LogFiles
        from memory_bank.guard import log_edit

        edit = self._call.arguments if act.how == "edit" else None
        try:
            is_log = any(is_within(path, part) for part in LogFiles(bank).existing())
            if is_log and log_edit.drops_entries(path, edit):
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
        protected = [policy.user_file(), trust.folder(), os.path.join(places.state_dir(), "approvals")]
        protected.extend(source.path for source in self._policy.sources)
        if act.with_contents and _is_config_or_in_its_top(act.words[-1]):
            return True
        return any(is_within(act.words[-1], os.path.realpath(path)) for path in protected)


def _is_config_or_in_its_top(path: str) -> bool:
    """On macOS and Windows it is the state folder too, and the worktrees of runs in that are no part of it."""
    if is_within(path, os.path.realpath(places.worktrees_dir())):
        return False
    return comparable(os.path.realpath(places.config_dir())) in (comparable(path), comparable(os.path.dirname(path)))


def _has_private_copy(bank: Bank, path: str) -> bool:
    """Return True if this is the private log, and its copy would bring all of it back."""
    from memory_bank.bank.log_files import LogFiles

    log = LogFiles(bank)
    return is_within(path, log.own) and files.read_bytes(path) == files.read_bytes(log.copy)


def _is_git(act: Act) -> bool:
    return act.kind == "Shell" and arguments.program(act.words[0]) == "git"


def _removal_wipes(path: str, folder: str) -> bool:
    """Whether removing `path` takes the folder itself, or all that is in it, as `FOLDER/*` does."""
    if is_within(folder, path):
        return True
    parent, name = os.path.split(path)
    if not parent or name not in ("*", "**"):
        return False
    return is_within(folder, parent) and is_within(parent, folder)


def _is_user_only_command(words: tuple[str, ...]) -> bool:
    if "-h" in words or "--help" in words:
        return False
    operands = [word for word in arguments.given_to_mb(words) if not arguments.is_flag(word)]
    return operands[:2] in _USER_ONLY_COMMANDS
