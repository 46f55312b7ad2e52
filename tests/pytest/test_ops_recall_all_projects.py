"""`mb recall --all-projects`."""

import json
import shlex
import shutil

import pytest

from support.cursor import Chat
from support.machine import snapshot, write


def started(machine, name, note="", *, storage="local", git=True):
    project = machine.project(name, storage=None, git=git)
    project.mb("init", "--storage", storage)
    if note:
        project.mb("note", note, "--body", "Worth knowing.")
    return project


def everywhere(machine, query, **options):
    return json.loads(machine.mb("recall", "--all-projects", "--json", query, **options).stdout)


def projects_of(answer):
    return [result["project"].rpartition("/")[2] for result in answer["results"]]


def opened(machine, result):
    return machine.run("sh", "-c", f'mb() {{ {shlex.join(machine.mb_command)} "$@"; }}; {result["open"]}').stdout


def test_every_kind_of_bank_is_searched_from_anywhere_and_none_is_written_to(machine):
    started(machine, "my shop", "Webhooks are signed")
    started(machine, "plain", "Webhooks are retried", git=False)
    started(machine, "global", "Webhooks are queued", storage="global")
    chatted = started(machine, "chatted")
    chatted.chat().prompt("Why do the webhooks time out on staging?")  # still only in a journal
    before = snapshot(machine.root)

    answer = everywhere(machine, "webhooks")
    text = machine.mb("recall", "--all-projects", "signed").stdout

    assert snapshot(machine.root) == before
    assert sorted(projects_of(answer)) == ["chatted", "global", "my shop", "plain"]
    assert text.startswith("1. my shop: Webhooks are signed") and "open: (cd " in text
    for result in answer["results"]:
        assert result["title"] in opened(machine, result)


def test_a_turn_makes_a_bank_known_and_hooks_keep_to_their_own(machine):
    other = started(machine, "other", "Webhook signatures use the raw body")
    shutil.rmtree(machine.state / "banks")
    here = started(machine, "here")
    assert everywhere(machine, "webhook")["results"] == []
    assert projects_of(everywhere(machine, "webhook", cwd=other.path)) == ["other"]

    other.chat().stop()

    assert projects_of(everywhere(machine, "webhook")) == ["other"]
    chat = here.chat()
    assert "raw body" not in chat.start() + chat.prompt("What did we decide on webhook signatures?")
    assert "raw body" not in here.mb("recall", "webhook").stdout


def test_worktrees_count_once_and_the_bank_outlives_them(machine):
    project = started(machine, "shop", "Webhooks are signed")
    project.commit()
    tree = machine.root / "work" / "tree"
    project.git("worktree", "add", "--quiet", tree)
    shutil.rmtree(machine.state / "banks")
    Chat(machine, [tree]).stop()
    assert projects_of(everywhere(machine, "webhooks")) == ["shop"]
    assert projects_of(everywhere(machine, "webhooks", cwd=tree)) == ["tree"]

    project.git("worktree", "remove", "--force", tree)

    answer = everywhere(machine, "webhooks")
    assert (projects_of(answer), answer["skipped"]) == (["shop"], [])


def test_what_is_gone_or_broken_is_named_and_the_rest_is_searched(machine):
    good = started(machine, "good", "Webhooks are signed")
    good.mb("recall", "webhooks")
    write(next(good.private.glob("index-*.sqlite")), b"not a database" * 100)
    shutil.rmtree(started(machine, "removed").path)
    shutil.rmtree(started(machine, "emptied").bank)
    shutil.rmtree(started(machine, "orphan", "Webhooks are queued", storage="global").path)
    write(machine.state / "banks" / "junk.json", '[{"project": 3}]')
    write(machine.home / ".codex" / "memory-bank" / "registry.json", "{")

    result = machine.mb("recall", "--all-projects", "--json", "webhooks")

    answer = json.loads(result.stdout)
    assert sorted(projects_of(answer)) == ["good", "orphan"]
    assert all(each["title"] in opened(machine, each) for each in answer["results"])
    assert len(answer["skipped"]) == 4
    for name in ("removed: its bank is gone", "emptied: its bank is gone", "junk.json", "registry.json"):
        assert name in result.stderr


def test_a_small_banks_full_match_beats_a_large_banks_partial_one(machine):
    small = started(machine, "small", "Webhook signature")
    large = started(machine, "large", "Email signature")
    for number in range(300):
        write(large.bank / "notes" / f"filler-{number}.md", f"# Topic {number}\n\nInvoices are rounded.\n")
    own_scores = [project.json("recall", "webhook signature")["results"][0]["score"] for project in (small, large)]
    assert own_scores[0] < own_scores[1]
    assert projects_of(everywhere(machine, "webhook signature")) == ["small", "large"]


def test_spelling_is_corrected_only_where_no_bank_has_the_word(machine):
    started(machine, "cafe", "Roasting takes an hour")
    assert projects_of(everywhere(machine, "toasting")) == ["cafe"]
    started(machine, "bakery", "Toasting takes a minute")
    assert projects_of(everywhere(machine, "toasting")) == ["bakery"]


@pytest.mark.parametrize("command", ["doctor", "demo"])
def test_scratch_projects_are_not_noted(machine, command):
    machine.mb(command, code=None)
    assert everywhere(machine, "totals") == {"results": [], "projects": [], "skipped": []}
