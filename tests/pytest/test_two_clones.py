"""Two users, in two clones of a bare repository, work at random. Git and the bank must not hinder each other."""

import itertools
import os
import random
import re
from collections import Counter

import pytest

from support.cursor import Chat
from support.machine import Machine, Project

STEPS = 200
SEED = int(os.environ.get("MB_TEST_SEED", "1"))


class WatchedChat(Chat):
    """Fails if a hook changes what `git status` lists, or any file that it lists."""

    def __init__(self, clone):
        super().__init__(clone.machine, [clone.path])
        self.clone = clone

    def status(self):
        rows = self.clone.git("status", "--porcelain", "--untracked-files=all", "--no-renames", "-z").split("\0")
        paths = {row: self.clone.path / row[3:] for row in rows if row}
        return {row: path.exists() and path.read_bytes() for row, path in paths.items()}

    def fire(self, event, **fields):
        before = self.status()
        answer = super().fire(event, **fields)
        assert self.status() == before, event
        return answer


class Team:
    """What the users share, and what each of them must find in the end."""

    def __init__(self):
        self.random = random.Random(SEED)
        self.serial = itertools.count(1)
        self.tasks = {}  # the state, by text
        self.entries = {}  # the paragraphs of each idea and decision record, by title
        self.summaries = []

    def name(self, kind):
        return f"{kind}{next(self.serial):03}"


class User:
    """Every git command must succeed, so a conflict or a blocked checkout fails the test."""

    def __init__(self, team, clone):
        self.team, self.clone = team, clone
        self.git, self.mb, self.choose = clone.git, clone.mb, team.random.choice
        self.goals = {}  # by chat
        self.logged = []

    def work(self):
        chat = WatchedChat(self.clone)
        goal = f"Fix the rounding in {self.team.name('module')}"
        chat.start()
        chat.prompt(goal)
        chat.edit(f"src/{self.team.name('file')}.py")
        self.goals[chat.id] = goal
        return chat

    def chat(self):
        chat = self.work()
        chat.answer("It rounds now.")
        chat.end()
        self.logged.append(self.goals[chat.id])

    def done(self):
        chat = self.work()
        summary = f"Finished {self.team.name('part')}"
        self.mb("done", "--summary", summary, "--next", "Review it", "--lesson", f"Mind {self.team.name('edge')}")
        chat.answer("Saved.")
        chat.end()
        self.logged.append(summary)
        self.team.summaries.append(summary)

    def log(self):
        self.logged.append(f"Deployed {self.team.name('build')}")
        self.mb("log", self.logged[-1])

    def add_task(self):
        text = self.team.name("task")
        self.mb("task", "add", text)
        self.team.tasks[text] = "open"

    def tick_task(self):
        if rows := self.clone.json("task", "list")["tasks"]:
            row = self.choose(sorted(rows, key=lambda row: row["text"]))
            self.mb("task", "done", row["id"])
            self.team.tasks[row["text"]] = "done"

    def idea(self):
        title, body = self.team.name("idea"), self.choose(["", "Some day"])
        self.mb("idea", title, "--body", body)
        self.team.entries[title] = [body] if body else []

    def adr(self):
        title = self.team.name("record")
        self.mb("adr", title, "--context", "Slow", "--options", "Many", "--decision", title, "--consequences", "None")
        parts = {"Context": "Slow", "Options": "Many", "Decision": title, "Consequences": "None"}
        self.team.entries[title] = [f"**{name}:** {value}" for name, value in parts.items()]

    def commit(self):
        self.clone.commit(self.team.name("change"))

    def branches(self):
        return self.git("branch", "--format=%(refname:short)").split()

    def branch(self):
        self.git("switch", "--create", self.team.name("branch"))

    def switch(self):
        self.commit()
        self.git("switch", self.choose(self.branches()))

    def rename(self):
        self.git("branch", "--move", self.team.name("renamed"))

    def merge(self):
        self.commit()
        self.git("merge", "--no-edit", self.choose(self.branches()))

    def rebase(self):
        self.git("add", "--all")
        self.git("rebase", "--autostash", self.choose(self.branches()))
        assert not self.git("ls-files", "--unmerged")

    def pull(self):
        self.commit()
        self.git("pull", self.choose(["--rebase", "--no-rebase"]), "--no-edit", "origin", "main")

    def push(self):
        self.pull()
        self.git("push", "origin", "HEAD:main")

    def stash(self):
        self.git("stash", "--include-untracked")

    def unstash(self):
        if self.git("stash", "list"):
            self.commit()
            self.git("stash", "pop")

    def clean(self):
        self.git("add", "--all")  # or the user would be deleting their own new files
        self.git("clean", "-fdx")

    def share_everything(self):
        while self.git("stash", "list"):
            self.unstash()
        self.commit()
        for branch in self.branches():
            self.git("merge", "--no-edit", branch)
        self.git("pull", "--no-rebase", "--no-edit", "origin", "main")
        self.git("push", "origin", "HEAD:main")


WEIGHTS = {
    **dict.fromkeys((User.chat, User.add_task, User.tick_task, User.push), 4),
    **dict.fromkeys((User.done, User.idea, User.adr, User.pull, User.merge, User.rebase, User.switch), 2),
    **dict.fromkeys((User.log, User.commit, User.branch, User.rename, User.stash, User.unstash, User.clean), 1.5),
}


@pytest.fixture
def origin(project):
    project.commit("Add the bank")
    path = project.machine.root / "origin.git"
    project.git("clone", "--quiet", "--bare", ".", path)
    return Project(project.machine, path)


def join(origin, name, templates):
    """A clone on a machine of its own."""
    root = origin.machine.root / name
    root.mkdir()
    machine = Machine(root, templates=templates, forks=origin.machine.forks)
    machine.install()
    machine.env |= {"GIT_AUTHOR_NAME": name, "GIT_COMMITTER_NAME": name}
    machine.run("git", "clone", "--quiet", origin.path, root / "shop")
    return Project(machine, root / "shop")


def assert_lists_are_whole(clone, team):
    rows = clone.json("task", "list", "--all")["tasks"]
    assert sorted((row["text"], row["state"]) for row in rows) == sorted(team.tasks.items())
    assert len({row["id"] for row in rows}) == len(rows)

    page = re.sub(r" ?<!--.*?-->", "", (clone.bank / "backlog.md").read_text())
    found = {}
    for title, body in re.findall(r"^### \S+ — (\w+) .*\n((?:[^#\n].*\n|\n)*)", page, re.MULTILINE):
        found.setdefault(title, []).append([row for row in body.split("\n") if row])
    assert found.keys() == team.entries.keys()
    for title, copies in found.items():  # git may double an entry, but no copy may gain another's text
        assert team.entries[title] in copies
        assert all(set(copy) <= set(team.entries[title]) for copy in copies)

    handovers = "".join(path.read_text() for path in (clone.bank / "handovers").iterdir())
    assert Counter(re.findall(r"Finished part\d+", handovers)) == Counter(team.summaries)


def assert_private_memory_is_whole(user):
    records = user.clone.records()
    assert records.keys() == user.goals.keys()
    assert all(records[chat].count(f"> {goal}") == 1 for chat, goal in user.goals.items())
    log = user.clone.progress()
    assert {entry: log.count(entry) for entry in user.logged} == dict.fromkeys(user.logged, 1)
    assert "Fix the rounding" not in user.git("log", "--all", "--patch")
    assert user.clone.machine.hook_errors() == []


@pytest.mark.slow
def test_two_users_work_at_random(origin, templates):
    team = Team()
    users = [User(team, join(origin, name, templates)) for name in ("ann", "bob")]
    steps = team.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS)
    for number, step in enumerate(steps):
        user = team.random.choice(users)
        print(number, user.clone.path.parent.name, step.__name__)  # shown when the test fails
        step(user)

    for user in users:
        user.chat()  # which brings back a log that was cleaned away
    for user in (*users, users[0]):
        user.share_everything()
    for user in users:
        assert_lists_are_whole(user.clone, team)
        assert_private_memory_is_whole(user)
        assert user.clone.json("check")["findings"] == []
    ann, bob = (user.clone.json("task", "list", "--all") for user in users)
    assert ann == bob


def test_handovers_and_notes_merge_on_a_forge(origin, templates):
    team = Team()
    for name in ("ann", "bob"):
        user = User(team, join(origin, name, templates))
        user.done()
        user.mb("note", "Rounding", "--body", f"As {name} sees it")
        user.commit()
        user.git("push", "origin", f"HEAD:{name}")
    tree = origin.git("merge-tree", "--write-tree", "ann", "bob").strip()
    for words in (*team.summaries, "As ann sees it", "As bob sees it"):
        assert len(origin.git("grep", "--files-with-matches", words, tree).splitlines()) == 1
