"""The help, its examples, and what a mistyped command gets."""

import importlib
import pkgutil
import re
import shlex
import sys

import click
import pytest
from click.testing import CliRunner

from memory_bank.cli import commands, main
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


@pytest.mark.parametrize(
    "name", [name for name, command in COMMANDS.items() if not name or not isinstance(command, click.Group)]
)
def test_each_command_shows_examples_that_parse_and_are_its_own(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop-memory.zip").touch()
    page = CliRunner().invoke(main.cli, [*name.split(), "--help"]).output
    examples = re.findall(r"(?m)^    \$ (.*)", page)
    assert examples, "give the command an epilog=examples(…)"
    for example in examples:
        words = shlex.split(re.sub(r'^eval "\$\((.*)\)"$| \| .*', r"\1", example))
        assert words[0] == "mb"
        assert parse(words[1:]).startswith(name)


def test_the_help_lists_every_command_of_every_module_once():
    defined = []
    for module in pkgutil.iter_modules(commands.__path__):
        names = vars(importlib.import_module(f"{commands.__name__}.{module.name}"))
        defined += [value.name for name, value in names.items() if re.fullmatch("[a-z]+_command", name)]
    assert sorted(defined) == sorted(name for section in main.SECTIONS.values() for name in section)


def test_the_help_and_the_skill_lead_with_the_daily_commands():
    daily = ["init", "status", "recall", "remember", "list", "show", "forget", "view"]
    first_section = CliRunner().invoke(main.cli, ["--help"]).output.split("\n\n")[3]
    assert re.findall(r"(?m)^  (\w+)", first_section) == daily
    skill = (REPO / "adapters/cursor/mb-skill.md").read_text()
    assert re.findall(r"(?m)^\| `(\w+)`", skill)[:8] == daily


def test_the_list_of_commands_imports_none_of_them(bare_machine):
    script = "import sys; from memory_bank.cli.main import cli; cli(['-h'], standalone_mode=False); print(*sys.modules)"
    printed = bare_machine.run(sys.executable, "-c", script).stdout
    assert "Every day:" in printed
    assert "cli.commands" not in printed


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("recal redis", "mb recall"),
        ("shwo x", "mb show"),
        ("docter", "mb doctor"),
        ("tasks", "mb task"),
        ("help recal", "mb recall"),
        ("task dnoe 1", "mb task done"),
        ("task ad Ship it", "mb task add"),
        ("task ls", "mb task list"),
        ("list note", "mb list notes"),
        ("stauts", "mb status"),
        ("notes", "mb note"),
        ("policy chek", "mb policy check"),
        ("approvals aprove 1", "mb approvals approve"),
        ("gate wrpa db", "mb gate wrap"),
        ("hook tset stop", "mb hook test"),
    ],
)
def test_a_typo_gets_a_suggestion(typed, meant):
    result = CliRunner().invoke(main.cli, typed.split())
    assert result.exit_code == 2
    assert repr(meant.split()[-1]) in result.stderr.split("Did you mean")[1]


@pytest.mark.parametrize("word", ["xyzzy", "", "q"])
def test_a_word_like_no_command_gets_no_guess(word):
    result = CliRunner().invoke(main.cli, [word])
    assert result.exit_code == 2
    assert "Did you mean" not in result.stderr


@pytest.mark.parametrize(
    "typed",
    [
        *("idea remvoe I-001", "adr repoen adr-002", "idea shwo I-001", "plan lsit", "idea LS all", "idea show I-002"),
        *("idea help", "idea rm", "idea rm I-001", "idea list ideas", "remember list", "note list"),
    ],
)
def test_words_that_are_meant_as_a_command_are_not_stored(project, typed):
    before = {path: path.read_bytes() for path in project.bank.rglob("*.md")}
    assert "--help" in project.mb(*typed.split(), code=2).stderr
    assert {path: path.read_bytes() for path in project.bank.rglob("*.md")} == before


@pytest.mark.parametrize(
    "title", ["Lint", "Reverse ADR-003", "Removed I-003", "Redo I-2", "list the orders by date", "remove dead code"]
)
def test_a_title_that_looks_a_little_like_a_verb_is_stored(project, title):
    project.mb("idea", *title.split())
    assert title in (project.bank / "backlog.md").read_text()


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
