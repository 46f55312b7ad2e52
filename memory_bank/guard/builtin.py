"""The built-in denials. Each takes one act, and returns its reason if it objects."""

import os
from collections.abc import Callable, Iterator

from memory_bank import files, git, places
from memory_bank.errors import MemoryBankError
from memory_bank.events import ToolCall
from memory_bank.guard import arguments, matching, policy, trust
from memory_bank.guard.acts import Act
from memory_bank.guard.arguments import git_parts, has, split

_USERS_OWN = (("approvals", "approve"), ("policy", "trust"))


class Builtins:
    """For one call, whose acts come in order."""

    def __init__(self, rules: policy.Policy, call: ToolCall) -> None:
        self._policy, self._call = rules, call
        self._switched_to = ""  # by an earlier part of the same command

    def objections(self, act: Act) -> Iterator[tuple[str, str]]:
        checks: dict[str, Callable[[Act], str]] = {
            "wipe": self._wipe,
            "force-push": self._force_push,
            "pipe-to-shell": self._pipe_to_shell,
            "progress-log": self._progress_log,
            "self-approval": self._self_approval,
        }
        if act.kind in ("Shell", "Write"):
            yield from ((name, reason) for name in self._policy.builtins if (reason := checks[name](act)))

    def _wipe(self, act: Act) -> str:
        if act.kind == "Shell" and self._cleans_bank(act):
            return "this would delete the memory bank, which git does not track yet; commit it, or exclude it with -e"
        if act.how != "remove" or not act.with_contents:
            return ""
        bank, path = self._policy.bank, act.words[-1]
        emptied = os.path.dirname(path) if os.path.basename(path) in ("*", "**") else None
        kept = {"everything": os.sep, "the home folder": os.path.realpath(places.home())}
        for name, folder in (
            kept | ({"the memory bank": bank.path, "the chats' records": bank.private} if bank else {})
        ).items():
            if _within(folder, path) or (emptied and _within(folder, emptied) and _within(emptied, folder)):
                return f"this would delete {name}; name only the files that should go"
        return ""

    def _cleans_bank(self, act: Act) -> bool:
        inside, subcommand, rest = git_parts(act.words[1:])
        bank, (flags, paths) = self._policy.bank, split(rest, "-e --exclude")
        if arguments.program(act.words[0]) != "git" or subcommand != "clean" or not bank or not bank.repository:
            return False
        if has(flags, "-n --dry-run -X -h -e --exclude") or not (paths or "-d" in flags):
            return False
        cleaned = (os.path.normpath(os.path.join(act.folder, inside, path)) for path in paths or ["."])
        return any(_within(bank.path, path) for path in cleaned) and not bank.repository.may_track(bank.path + os.sep)

    def _force_push(self, act: Act) -> str:
        if act.kind != "Shell" or arguments.program(act.words[0]) != "git":
            return ""
        inside, subcommand, rest = git_parts(act.words[1:])
        flags, operands = split(rest, "-o --push-option --repo --receive-pack --exec -b -B -c -C")
        if subcommand == "switch" or (subcommand == "checkout" and "--" not in rest):
            named = arguments.value_of(flags, "-b -B -c -C") or "".join(operands[:1])
            is_file = subcommand == "checkout" and os.path.lexists(os.path.join(act.folder, inside, named))
            self._switched_to = self._switched_to if is_file else named
        if subcommand != "push" or has(flags, "-n --dry-run -h --help"):
            return ""
        folder = os.path.join(act.folder, inside)
        repository = git.find(os.path.realpath(folder)) if arguments.is_known(folder) else None
        current = self._switched_to or (repository.branch() if repository else "")
        is_forced = has(flags, "-f --force --force-with-lease --mirror -d --delete")
        default = ["*"] if has(flags, "--all --branches --mirror") else [] if "--tags" in flags else ["HEAD"]
        for refspec in operands[1:] or default:
            target = refspec.lstrip("+").rpartition(":")[2].removeprefix("refs/").removeprefix("heads/")
            target = current if target in ("HEAD", "@") else target
            is_main = target and target in ("*", "main", "master", _default_branch(repository))
            if is_main and (is_forced or refspec.startswith(("+", ":"))):
                return "this would overwrite or delete the main branch on the remote; push to another branch"
        return ""

    def _pipe_to_shell(self, act: Act) -> str:
        return "this would run a download unseen; save it to a file and read it first" * (act.how == "download")

    def _progress_log(self, act: Act) -> str:
        bank = self._policy.bank
        if act.kind != "Write" or act.how == "append" or bank is None:
            return ""
        if os.path.basename(act.words[-1]).lower() != os.path.basename(bank.layout.log).lower():
            return ""
        from memory_bank.guard import log_edit

        try:
            is_log = _within(act.words[-1], bank.file(bank.layout.log))
            drops = is_log and log_edit.drops_entries(
                act.words[-1], self._call.arguments if act.how == "edit" else None
            )
        except MemoryBankError:  # a log that cannot be read may need just this repair
            return ""
        return f"{bank.layout.log} is append-only, and this would drop or rewrite entries; add at its end" * drops

    def _self_approval(self, act: Act) -> str:
        if act.kind == "Shell":
            name, words = arguments.program(act.words[0]), [word for word in act.words if not arguments.is_flag(word)]
            is_module = name.startswith("python") and any(
                "memory_bank" in word or word.endswith("/mb") for word in words
            )
            is_mb = name == "mb" or is_module or not arguments.is_known(name)
            is_users = is_mb and tuple(words[1 + is_module :][:2]) in _USERS_OWN and not {"-h", "--help"} & {*act.words}
            return "only the user may do this, in their own terminal" * is_users
        kept = [policy.user_file(), trust.folder(), os.path.join(places.state_dir(), "approvals")]
        kept += [source.path for source in self._policy.sources]
        path = act.words[-1]
        is_config = act.with_contents and _within(path, os.path.realpath(places.config_dir()))
        is_kept = is_config or any(_within(path, os.path.realpath(each)) for each in kept)
        return "only the user may change a policy or an approval; suggest the change to them" * is_kept


def _within(path: str, folder: str) -> bool:
    path, folder = matching.comparable(path), matching.comparable(folder)
    return path == folder or path.startswith(f"{folder.rstrip('/')}/")


def _default_branch(repository: git.Repository | None) -> str:
    head = files.read_bytes(os.path.join(repository.common_dir, "refs/remotes/origin/HEAD")) if repository else None
    return (head or b"").decode(errors="replace").strip().partition("refs/remotes/origin/")[2]
