"""Which banks an event concerns. In a workspace of several projects, a chat follows its work."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from memory_bank import files, git
from memory_bank.bank import layouts, resolver
from memory_bank.bank.model import Bank
from memory_bank.chats import activity, journal
from memory_bank.errors import MemoryBankError
from memory_bank.events import Event, ToolCall

_SHARED_EVENTS = ("beforeSubmitPrompt", "afterAgentResponse", "preCompact", "stop", "sessionEnd")
_MAY_RUN_GIT = ("sessionStart", "stop", "sessionEnd")


_DEEPEST = 3
_MOST_FOLDERS = 200

_SKIPPED = ("node_modules", "Library", "venv", "__pycache__")


class Route:
    """The banks that one event goes to. `home` is the workspace's own, and a chat joins others by working there."""

    def __init__(self, event: Event) -> None:
        self._event = event
        self._key = journal.chat_key(event.main_chat_id)
        # The folder that the agent has moved to is among the roots, but the user did not open it.
        self.workspace = event.roots[:1] + tuple(root for root in event.roots[1:] if root != event.cwd)
        self.home = self._find_home()
        # Set for what a workspace with no bank of its own must keep until the chat enters one of its projects.
        self.waits = False
        # Among several projects none is the chat's own until it works there, though the first bank answers.
        self.first: Bank | None = None
        if self.home and not all(map(self._is_at_home, self.workspace)):
            self.first, self.home = self.home, None
        self.only_answers: Bank | None = None  # one of `banks()` that must keep nothing of the event

    def _is_at_home(self, root: str) -> bool:
        """Return True if a root of the workspace belongs to the home bank."""
        if len(self.workspace) == 1 or not self.home or self.home.relative(root) is not None:
            return True
        bank = self._resolve(root)
        return bank is not None and bank.private == self.home.private

    def banks(self) -> list[Bank]:
        """Return the event's banks. The one that answers comes first, and any others only record."""
        if self.first:
            return self._among_projects(self.first)
        if self._event.tool:
            return self._for_tool(self._event.tool)
        if self._event.name not in _SHARED_EVENTS:
            return self._at_home()
        self.waits = self.home is None
        return self._at_home() + self._joined()

    def _among_projects(self, first: Bank) -> list[Bank]:
        """Return the banks for an event in a workspace whose roots are different projects."""
        tool = self._event.tool
        place = self._place(tool) if tool else ""
        if tool and place and (self._is_inside(place) or tool.kind in ("write", "delete")):
            return self._for_place(first, tool, place)
        joined = self._joined()
        is_shared = tool.kind == "shell" if tool else self._event.name in _SHARED_EVENTS
        self.waits = is_shared
        if not joined and self._ends_turn() and not self._is_away():
            self._hand_over(first)
            self.waits = False
            return [first]
        others = [bank for bank in joined if bank.private != first.private]
        if len(others) == len(joined):
            self.only_answers = first
        return [first, *others] if is_shared else [first]

    def _for_place(self, first: Bank, tool: ToolCall, place: str) -> list[Bank]:
        """Return the bank of the folder in which a call acts, among several projects, or else the first bank."""
        bank = self._resolve(place) or self._around(place)
        if bank is None:
            if self._is_inside(place):
                activity.add_once(self._keeper(), self._key, activity.AWAY)
            self.only_answers = first
            return [first]
        if tool.kind != "shell":
            is_work = self._joins(tool)
        elif bank.private == first.private:  # a shell starts there, wherever the work is
            is_work = self._joins(tool) and not self._is_away()
        else:
            is_work = self._joins(tool) or (tool.outcome == "passed" and activity.may_write(tool.command))
        if is_work:
            self._join(bank)
        if not self._has_joined(bank):
            self.only_answers = bank
            self.waits = tool.kind == "shell"
        return [bank]

    def _ends_turn(self) -> bool:
        if self._event.name == "afterAgentResponse":  # it may come after its turn was handed over
            return not os.path.exists(journal.path_of(self._keeper(), self._key))
        return self._event.name in ("stop", "sessionEnd")

    def _is_away(self) -> bool:
        """Return True if the chat has acted in a root that has no bank."""
        return activity.has(self._keeper(), self._key, activity.AWAY)

    def _hand_over(self, bank: Bank) -> None:
        """Move a turn that worked in no project into a bank. The next turn may still belong elsewhere."""
        path = journal.path_of(self._keeper(), self._key)
        rows = journal.read(path).rows(0)
        if rows and bank.captures:
            journal.append(bank, rows[0][0]._replace(branch=bank.branch, transcript=""), [entry for _, entry in rows])
        files.remove(path)

    def _at_home(self) -> list[Bank]:
        return [self.home] if self.home else []

    def _resolve(self, folder: str) -> Bank | None:
        bank = resolver.resolve(folder, may_run_git=self._event.name in _MAY_RUN_GIT)
        if bank:
            bank.workspace = self.workspace
        return bank

    def _find_home(self) -> Bank | None:
        """Return the bank of the first root that has one, as seen from any worktree that the agent has entered."""
        home = next(filter(None, map(self._resolve, self.workspace)), None)
        cwd = self._event.cwd
        if not cwd or cwd in self.workspace:
            return home
        if home is None:
            return None if self._is_inside(cwd) else self._resolve(cwd)
        entered = git.find(os.path.realpath(cwd))
        if not entered or not home.repository or entered.git_dir == home.repository.git_dir:
            return home
        if entered.common_dir != home.repository.common_dir:
            return home
        return self._resolve(entered.root + home.project.removeprefix(home.repository.root)) or home

    def _is_inside(self, place: str) -> bool:
        return any(files.is_within(place, root) for root in self.workspace)

    def _for_tool(self, tool: ToolCall) -> list[Bank]:
        """Return the banks for a tool call in a workspace that is one project, or has no bank of its own."""
        place = self._place(tool)
        if not place:
            return self._for_no_project(tool)
        if self.workspace and tool.kind not in ("write", "delete") and not self._is_inside(place):
            return self._at_home()  # a look at some other project is still this chat's
        bank = self._resolve(place) or self._around(place)
        if bank is None:
            return self._for_no_project(tool) if place in self.workspace and not self.home else self._at_home()
        return [self._settle_in(bank, tool)]

    def _settle_in(self, bank: Bank, tool: ToolCall) -> Bank:
        """Return the bank that takes a call made in this bank's project, which the chat joins if the call is work."""
        if not self.workspace or (self.home and bank.private == self.home.private):
            return bank
        if self._joins(tool):
            self._join(bank)
        elif self.home and not tool.paths and not self._has_joined(bank):
            return self.home
        return bank

    def _has_joined(self, bank: Bank) -> bool:
        return any(other.private == bank.private for other in self._joined())

    def _place(self, tool: ToolCall) -> str:
        return _leading_cd(tool, self._event)[0] or place_of(tool)

    def _for_no_project(self, tool: ToolCall) -> list[Bank]:
        """Return the banks for a call that names no project: home, and for a command also where the chat works."""
        if tool.kind != "shell" or (self.home and len(self.workspace) == 1):
            return self._at_home()
        self.waits = self.home is None
        joined = self._joined()
        if joined and self.home and self._has_changed_files(self.home):
            return [self.home]
        return self._at_home() + joined

    def _has_changed_files(self, bank: Bank) -> bool:
        from memory_bank.chats import records

        return any(entry.kind in journal.CHANGES for entry in records.load_current(bank, self._key).entries)

    def _around(self, place: str) -> Bank | None:
        """Return the bank of the project that holds a submodule or a nested repository with no bank of its own."""
        for nested in resolver.nested_repositories(place):
            holder = os.path.dirname(nested)
            if not any(files.is_within(holder, os.path.realpath(root)) for root in self.workspace):
                break
            if bank := self._resolve(holder):
                if not bank.awaits_init:
                    activity.add_once(bank, self._key, activity.NESTED, nested)
                return bank
        return None

    def _joins(self, tool: ToolCall) -> bool:
        """Return True for a call that makes a project the chat's: an edit, a failing command, or its first call."""
        if tool.kind in ("write", "delete"):
            return tool.outcome == "passed"
        if tool.kind == "shell" and tool.outcome == "failed":
            return True
        if self.home or self.first or not self._event.name.startswith("postToolUse"):
            return False
        return not self._joined()

    def _keeper(self) -> Bank:
        """Return the bank that has the chat's first prompts and the list of its other projects."""
        if self.home:
            return self.home
        return journal.waiting_area(self.workspace)

    def _joined(self) -> list[Bank]:
        """Return the banks other than its home in which this chat has worked."""
        if not self.workspace:
            return []
        projects = activity.joined_projects(self._keeper(), self._key)
        return list(filter(None, map(self._resolve, projects)))

    def _join(self, bank: Bank) -> None:
        """Note that the chat works in this bank too, and bring along the prompt that led to it."""
        keeper = self._keeper()
        if not keeper.captures or not bank.captures:
            return
        if self._has_joined(bank) or not activity.add_once(keeper, self._key, activity.JOINED, bank.project):
            return
        from memory_bank.chats import messages, records

        chat = records.load_current(keeper, self._key)
        brought = chat.entries  # no other bank has any of it
        if self.home or self._is_away() or len(activity.joined_projects(keeper, self._key)) > 1:
            brought = [
                entry for entry in chat.entries if entry.kind == "prompt" and messages.requested_work(entry.text)
            ][-1:]
        if brought:
            origin = journal.Origin(chat.id, self._event.host, bank.branch, is_scripted=chat.is_scripted)
            journal.append(bank, origin, brought)
            activity.add_once(bank, self._key, activity.MAIN)


def place_of(tool: ToolCall) -> str:
    """Return the folder in which a call acts, or ""."""
    if tool.paths:
        return os.path.dirname(tool.paths[0])
    return tool.cwd


def as_seen_from(bank: Bank, event: Event) -> Event:
    """Return the event as a bank should see it: `cd kit && npm test` from outside is `npm test` to kit's bank."""
    if not event.tool:
        return event
    folder, rest = _leading_cd(event.tool, event)
    if not folder or bank.relative(folder) is None or bank.relative(event.roots[0]) is not None:
        return event
    return event._replace(tool=event.tool._replace(cwd=folder, command=rest))


def banks_below(workspace: tuple[str, ...]) -> Iterator[Bank]:
    """Yield the banks of the projects inside a workspace, nearest first."""
    for folder in _projects_below(workspace):
        with suppress(MemoryBankError, OSError):  # a chat that works in that project will report it
            if bank := resolver.resolve(folder, may_run_git=False):
                yield bank


def _leading_cd(tool: ToolCall, event: Event) -> tuple[str, str]:
    """Return the folder and the rest of a command that starts `cd FOLDER &&`, or two empty strings."""
    if not tool.command.startswith("cd ") or not event.roots:
        return "", ""
    step, _, rest = tool.command.partition("&&")
    target = os.path.expanduser(step.removeprefix("cd ").strip().strip("\"'"))
    # A host whose shell lives on may report the folder that the command ended in, so the root is tried too.
    for start in filter(None, (tool.cwd, event.roots[0])):
        folder = os.path.normpath(os.path.join(start, target))
        if rest and os.path.isdir(folder):
            return folder, rest.strip()
    return "", ""


def _projects_below(workspace: tuple[str, ...]) -> Iterator[str]:
    """Yield the repositories and folders with a bank below the roots, nearest first. The search is bounded."""
    queue = [(root, 0) for root in workspace if _may_hold_banks(root)]
    for folder, depth in queue:
        if depth and any(os.path.exists(os.path.join(folder, sign)) for sign in (".git", layouts.NATIVE_FOLDER)):
            yield folder
        elif depth < _DEEPEST and len(queue) < _MOST_FOLDERS:
            queue += [(each, depth + 1) for each in _subfolders(folder)[:_MOST_FOLDERS]]


def _may_hold_banks(root: str) -> bool:
    """Return False for a repository with no sign of a bank inside, which is spared the deeper search."""
    repository = git.find(os.path.realpath(root))
    if repository is None or resolver.has_inner_banks(repository):
        return True
    return any(os.path.isdir(os.path.join(each, layouts.NATIVE_FOLDER)) for each in _subfolders(root))


def _subfolders(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as listing:
            found = [entry for entry in listing if entry.name[0] != "." and entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []
    return sorted(entry.path for entry in found if entry.name not in _SKIPPED)
