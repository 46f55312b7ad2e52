"""The part of `mb done` that teammates get: whether this checkout can carry a handover, and what git adds to it."""

import time

from memory_bank import git, text
from memory_bank.bank import cleaning, handovers, layouts
from memory_bank.bank.handovers import Handover
from memory_bank.bank.model import Bank
from memory_bank.capture import digest
from memory_bank.capture.chat import Chat


def obstacle(bank: Bank) -> str:
    """Why no commit made here could carry a handover; "" if one can."""
    if bank.is_absent:
        return "the bank's folder is not in this checkout"
    if bank.storage == "global":
        return "a global bank is not shared"
    holder = git.find(bank.path)
    if holder is None:
        return "the bank is not in a git repository"
    here = bank.repository
    if here and holder.common_dir == here.common_dir and holder.root != here.root:
        return "the bank's folder is in another worktree"
    return ""


def author(bank: Bank) -> str:
    """Git's `user.name`, less any e-mail address that was put in it."""
    words = _ask(bank.project, "config", "user.name").split()
    name = " ".join(word for word in words if "@" not in word) or "".join(words[:1]).partition("@")[0].lstrip("<")
    return text.one_line(cleaning.clean(name, bank), 100)


def write(bank: Bank, chat: Chat, name: str, summary: str, next_step: str) -> Handover:
    """The caller holds the lock and has cleaned the texts."""
    own_folders = (f"{bank.cite(bank.path)}/", f"{layouts.NATIVE_FOLDER}/")
    changed = [path for path in digest.paths(chat.entries) if not path.startswith(own_folders)]
    draft = Handover(
        id="",
        file="",
        author=name,
        branch=bank.branch,
        commit=_ask(bank.project, "rev-parse", "--quiet", "--verify", "HEAD"),
        time=time.time(),
        chat_key=chat.key,
        summary=summary,
        next_step=next_step,
        files=[cleaning.clean(path, bank) for path in changed],
    )
    return handovers.write(bank, draft)


def is_ignored(bank: Bank, handover: Handover) -> bool:
    return bool(_ask(bank.path, "check-ignore", "--", handover.file))


def _ask(folder: str, *arguments: str) -> str:
    """Git's answer, or "": a summary is worth keeping without it."""
    try:
        return git.run(folder, *arguments).data.decode(errors="replace").strip()
    except git.GitError:
        return ""
