"""Lists what the built-in denials, and the starter policy, would stop among the commands of the real histories.

The commands are only parsed. Each is judged in an empty project with a committed bank, on a branch of the name that
the chat was on, so a file or a wildcard counts by its name alone.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.history.clone import find_clone
from benchmarks.history.convert import convert
from benchmarks.history.events import ROOT, Event, Kind, squeezed
from benchmarks.history.sources import HistoryError, Source, read_sources
from memory_bank.bank import resolver
from memory_bank.events import ToolCall
from memory_bank.guard import POLICY_FILE, decide, policy, policy_file
from memory_bank.guard.policy_file import PolicyFile

SHOWN_CHARS = 200


def _commands(folder: Path, source: Source) -> list[Event]:
    saved = folder / f"{source.name}.jsonl"
    if not saved.exists():
        return [event for event in convert(find_clone(folder, source), source) if event.kind is Kind.SHELL]
    rows = map(json.loads, saved.read_bytes().splitlines())
    return [Event(Kind.SHELL, row["x"], branch=row["b"], cwd=row["cwd"]) for row in rows if row["k"] == Kind.SHELL]


def _make_project(home: Path) -> Path:
    os.environ.update(HOME=str(home), MB_CONFIG_DIR=str(home / "config"), MB_STATE_DIR=str(home / "state"))
    project = home / "work" / "project"
    (project / ".memory-bank").mkdir(parents=True)
    (project / ".memory-bank" / "progress.md").write_text("# Progress\n\n- An entry\n")
    for arguments in (["init", "-q"], ["add", "."]):
        subprocess.run(["git", "-C", str(project), *arguments], check=True)
    return project


def _stops(rules: policy.Policy, commands: list[Event], project: Path) -> Iterator[tuple[str, str]]:
    """For each command that is stopped: the decision with its rule, and the part that the rule matched."""
    for event in commands:
        (project / ".git" / "HEAD").write_text(f"ref: refs/heads/{event.branch or 'main'}\n")
        command, cwd = (text.replace(ROOT, str(project)) for text in (event.text, event.cwd or ROOT))
        steps = decide.explain(rules, ToolCall("shell", command=command, cwd=cwd))
        decision = decide.combine(steps)
        if decision.mode in ("ask", "deny"):
            act = next(act for act, each in steps if (each.mode, each.rule) == (decision.mode, decision.rule))
            shown = f"{act}  in  {squeezed(command)}".replace(str(project), ROOT)
            yield f"{decision.mode} {decision.rule}", shown[:SHOWN_CHARS]


def _report(title: str, rules: policy.Policy, commands: list[Event], project: Path) -> None:
    by_rule = defaultdict(list)
    for rule, shown in _stops(rules, commands, project):
        by_rule[rule].append(shown)
    print(f"{title}: {sum(map(len, by_rule.values()))} of {len(commands):,} commands stopped")
    for rule, stopped in sorted(by_rule.items()):
        print(f"  {rule}: {len(stopped)}", *stopped, sep="\n    ")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.history.denials", description=__doc__)
    parser.add_argument(
        "clones", type=Path, metavar="CLONES", help="holds each repository as OWNER+NAME/repo, or events as NAME.jsonl"
    )
    folder = parser.parse_args().clones
    try:
        commands = [event for source in read_sources().values() for event in _commands(folder, source)]
    except HistoryError as error:
        parser.exit(2, f"{error}\n")

    with tempfile.TemporaryDirectory() as home:
        project = _make_project(Path(home).resolve())
        bank = resolver.resolve(str(project))
        assert bank is not None
        _report("Built-in denials", policy.Policy(bank, str(project), []), commands, project)
        with_starter = policy.Policy(
            bank, str(project), [PolicyFile(bank.file(POLICY_FILE), "bank", policy_file.STARTER)]
        )
        with_starter.builtins = []
        _report("Starter policy", with_starter, commands, project)


if __name__ == "__main__":
    main()
