"""The help, its examples, and what a mistyped command gets."""

import re
import shlex
import sys

import click
import pytest
from click.testing import CliRunner

from memory_bank.cli import help_page, main, manual, typos, verbs
from support.command_tree import every_command
from support.machine import REPO

COMMANDS = every_command()


def parse(words):
    """The name of the command that the words reach. Its arguments are checked, and it is not run."""
    context = main.cli.make_context("mb", list(words))
    names = []
    while isinstance(context.command, click.Group) and (rest := context._protected_args + context.args):
        name, command, rest = context.command.resolve_command(context, rest)
        context = command.make_context(name, rest, parent=context)
        names.append(name)
    return " ".join(names)


@pytest.mark.parametrize("name", [name for name, command in COMMANDS.items() if not command.hidden])
def test_each_command_shows_examples_that_parse_and_are_its_own(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop-memory.zip").touch()
    page = CliRunner().invoke(main.cli, [*name.split(), "--help"]).output
    examples = re.findall(r"(?m)^  \$ (.*)", page)
    assert examples, "add one to EXAMPLES in cli/manual.py"
    for example in examples:
        words = shlex.split(re.sub(r'^eval "\$\((.*)\)"$| \| .*', r"\1", example))
        assert words[0] == "mb"
        assert parse(words[1:]).startswith(name)


def test_the_manual_has_each_command_once_and_no_other():
    grouped = [name for group in manual.GROUPS.values() for name in group]
    assert set(grouped) >= {name for name in COMMANDS if name and " " not in name}
    assert manual.EXAMPLES.keys() <= COMMANDS.keys()


def test_a_command_that_the_manual_lacks_is_still_listed(monkeypatch):
    others = {name: line for name, line in manual.GROUPS["Set up"].items() if name != "demo"}
    monkeypatch.setitem(manual.GROUPS, "Set up", others)
    monkeypatch.delitem(manual.EXAMPLES, "demo")
    page = help_page.render(click.Context(main.cli, info_name="mb"))
    assert re.search(r"Other commands:\n  demo +Play two chats through", page)
    assert "Play two chats" in CliRunner().invoke(main.cli, ["demo", "--help"]).output


def test_the_list_of_commands_imports_none_of_them(bare_machine):
    script = "import sys; from memory_bank.cli.main import cli; cli(['-h'], standalone_mode=False); print(*sys.modules)"
    printed = bare_machine.run(sys.executable, "-c", script).stdout
    assert "See the memory:" in printed
    assert "cli.commands" not in printed


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("recal redis", "mb recall"),
        ("RECALL redis", "mb recall"),
        ("shwo x", "mb show"),
        ("docter", "mb doctor"),
        ("appr", "mb approvals"),
        ("search redis", "mb recall"),
        ("tasks", "mb task list"),
        ("version", "mb --version"),
        ("help recal", "mb recall"),
        ("task dnoe 1", "mb task done"),
        ("task ad Ship it", "mb task add"),
        ("task ls", "mb task list"),
        ("list note", "mb list notes"),
        ("stauts", "mb status"),
        ("notes", "mb list notes"),
        ("task rm 1", "mb task remove"),
        ("policy chek", "mb policy check"),
        ("approvals aprove 1", "mb approvals approve"),
        ("gate wrpa db", "mb gate wrap"),
        ("hook tset stop", "mb hook test"),
    ],
)
def test_a_typo_gets_a_suggestion(typed, meant):
    result = CliRunner().invoke(main.cli, typed.split())
    assert result.exit_code == 2
    assert result.stderr.split("Did you mean this?\n")[1].splitlines()[0] == f"  {meant}"


@pytest.mark.parametrize("word", ["xyzzy", "", "q", "deploy", "commit"])
def test_a_word_like_no_command_gets_no_guess(word):
    assert typos.meant(word, list(manual.summaries())) == []


@pytest.mark.parametrize(
    ("command", "words", "meant"),
    [
        ("idea", "remvoe I-001", "mb idea remove I-001"),
        ("adr", "repoen adr-002", "mb adr reopen adr-002"),
        ("idea", "shwo I-001", "mb show I-001"),
        ("plan", "lsit", "mb list plans"),
    ],
)
def test_a_misspelt_verb_is_not_stored_as_a_title(command, words, meant):
    with pytest.raises(click.UsageError, match=meant):
        verbs.refuse_slip(words.split(), command, f"mb list {command}s")


@pytest.mark.parametrize(
    ("command", "words"), [("idea", "Lint"), ("adr", "Reverse ADR-003"), ("log", "Removed I-003"), ("idea", "Redo I-2")]
)
def test_a_title_that_looks_a_little_like_a_verb_is_stored(command, words):
    verbs.refuse_slip(words.split(), command, "")


def test_typos_and_requests_for_help_write_nothing(project):
    def contents():
        return {path: path.read_bytes() for path in project.path.rglob("*") if path.is_file()}

    before = contents()
    project.mb("nots", "Title", "--body", "Text", code=2)
    project.mb("task", "ad", "Ship it", code=2)
    assert "Examples:" in project.mb("help", "note", "Title", "--body").stdout
    assert "Examples:" in project.mb("help", "log", "--", "text").stdout
    assert contents() == before


@pytest.mark.parametrize("page", ["adapters/cursor/mb-skill.md", "docs/switching.md"])
def test_pages_that_route_commands_name_only_real_ones(page):
    named = re.findall(r"`mb ([a-z]+)(?: ([a-z]+))?([^`]*)`", (REPO / page).read_text())
    assert len(named) > 20
    for first, second, rest in named:
        if first != "help":
            command = COMMANDS[first]
            if second and isinstance(command, click.Group):
                command = COMMANDS[f"{first} {second}"]
            assert set(re.findall(r"--[a-z-]+", rest)) <= {flag for param in command.params for flag in param.opts}


def test_the_skill_takes_each_name_that_the_switching_page_promises():
    def first_cells(text):
        return {name for cell in re.findall(r"(?m)^\| (.*?) \|", text) for name in re.findall(r"`/?([a-z-]+)`", cell)}

    promised = (REPO / "docs/switching.md").read_text().split("In a terminal:")[0]
    taken = first_cells((REPO / "adapters/cursor/mb-skill.md").read_text())
    assert {"search", "work", "agree"} <= first_cells(promised) <= taken
    assert {"status", "list", "edit", "told", "policy"} <= taken
