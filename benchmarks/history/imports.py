"""Runs a bare `mb import` on real transcripts, and compares the records with what the history's converter finds."""

import argparse
import json
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import harness
from benchmarks.history import convert, typed
from benchmarks.history.clone import Clone, find_clone
from benchmarks.history.sources import HistoryError, Source, read_sources
from benchmarks.history.typed import Said
from memory_bank.chats.chat import Chat

# Written apart from the product's list, so that a tag which that lacks is noticed.
HOSTS_TEXT = re.compile(r"<[a-z][\w-]*[ >]|\[Request interrupted|Caveat:|This session is being continued")


class Transcript(NamedTuple):
    chat: str
    ran_in: str
    text: str


class Result(NamedTuple):
    found: Counter[str]  # by the converter, of each kind
    lost: list[Said]
    doubled: list[Said]
    beyond: list[Said]  # stored, and not found by the converter, which reads no prompt typed in mid-turn
    tagged_goals: list[str]
    tagged_prompts: list[Said]
    changed_again: int  # records that a second import changed

    def kept(self, kind: str) -> int:
        return self.found[kind] - sum(said.kind == kind for said in self.lost)


def measure(machine: harness.Machine, name: str, transcripts: Iterable[Transcript], checkouts: list[Path]) -> Result:
    """Each checkout imports in turn, as across an upgrade. Then the last one does so again."""
    project = machine.project(name)
    folder = machine.home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(project))
    folder.mkdir(parents=True)
    history = typed.History()
    for chat, ran_in, text in transcripts:
        moved = text.replace(ran_in, str(project))
        history.read(chat, moved)
        (folder / f"{chat}.jsonl").write_text(moved, encoding="utf-8")
    for checkout in checkouts:
        _import(machine, project, checkout)
    records = _records(project)
    _import(machine, project, checkouts[-1])
    changed = {path for path, _ in records.items() ^ _records(project).items()}
    shutil.rmtree(folder)

    chats = [Chat(path.stem, str(path), text) for path, text in records.items()]
    stored = list(_stored(chats))
    lost, doubled, beyond = history.compare(stored, str(project))
    return Result(
        found=Counter(said.kind for said in history.found),
        lost=lost,
        doubled=doubled,
        beyond=beyond,
        tagged_goals=[chat.goal for chat in chats if HOSTS_TEXT.match(chat.goal)],
        tagged_prompts=[said for said in stored if HOSTS_TEXT.match(said.text)],
        changed_again=len(changed),
    )


def _import(machine: harness.Machine, project: Path, checkout: Path) -> None:
    machine.run(["env", f"PYTHONPATH={checkout.resolve()}", *machine.mb_command, "import"], project)
    if not _records(project):
        raise RuntimeError(f"{checkout} imported nothing, so there is nothing to compare")


def _records(project: Path) -> dict[Path, str]:
    return {path: path.read_text(encoding="utf-8") for path in project.glob(".git/memory-bank/sessions/*.md")}


def _stored(chats: list[Chat]) -> Iterator[Said]:
    for chat in chats:
        for entry in chat.entries:
            if entry.kind in ("prompt", "reply", "choice"):
                yield Said(entry.kind, entry.text, chat.id, entry.time)


def _transcripts(clone: Clone, source: Source) -> Iterator[Transcript]:
    for copy, checkout in convert.transcripts(clone, source):
        yield Transcript(copy.chat, checkout, clone.text(copy.blob))


def report(results: dict[str, Result], verdict: harness.Verdict) -> None:
    print("| History | Prompts | Dialog replies | Doubled | Beyond the converter | Tags as goals |")
    print("|---|---|---|---|---|---|")
    for name, result in results.items():
        kept = [f"{result.kept(kind)} of {result.found[kind]}" for kind in typed.KINDS]
        counts = [str(len(each)) for each in (result.doubled, result.beyond, result.tagged_goals)]
        print(f"| {' | '.join([name, *kept, *counts])} |")
    print()
    for name, result in results.items():
        share = (result.kept("prompt") + result.kept("reply")) / (result.found["prompt"] + result.found["reply"])
        verdict.at_least(f"{name}: prompts and replies kept", 100 * share, 99, "%")
    verdict.at_most("doubled", sum(len(result.doubled) for result in results.values()), 0)
    verdict.at_most("goals that are a host's text", sum(len(result.tagged_goals) for result in results.values()), 0)
    verdict.at_most("prompts that are a host's text", sum(len(result.tagged_prompts) for result in results.values()), 0)
    verdict.at_most("records changed by importing again", sum(result.changed_again for result in results.values()), 0)


def keep(machine: harness.Machine, name: str, result: Result, out: Path) -> None:
    shutil.copytree(machine.root / name, out / name, dirs_exist_ok=True)
    (out / f"{name}.json").write_text(json.dumps(result._asdict(), indent=1), encoding="utf-8")


def main() -> None:
    sources = read_sources()
    parser = argparse.ArgumentParser(prog="python -m benchmarks.history.imports", description=__doc__)
    parser.add_argument("clones", type=Path, metavar="CLONES", help="holds each repository as OWNER+NAME/repo")
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep the banks, and what was lost or doubled, here")
    parser.add_argument(
        "--by", nargs="+", type=Path, default=[harness.REPO], metavar="CHECKOUT", help="import with each in turn"
    )
    parser.add_argument(
        "--only", nargs="+", choices=sources, default=list(sources), metavar="NAME", help="any of %(choices)s"
    )
    options = parser.parse_args()
    try:
        clones = {name: find_clone(options.clones, sources[name]) for name in options.only}
    except HistoryError as error:
        parser.exit(2, f"{error}\n")
    results = {}
    with harness.machine() as machine:
        for name, clone in clones.items():
            results[name] = measure(machine, name, _transcripts(clone, sources[name]), options.by)
            if options.out:
                keep(machine, name, results[name], options.out)
    verdict = harness.Verdict()
    report(results, verdict)
    verdict.exit()


if __name__ == "__main__":
    main()
