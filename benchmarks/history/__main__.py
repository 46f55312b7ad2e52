"""Replays real histories through the installed hooks, and prints how true and useful they were."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import harness
from benchmarks.history import figures, project
from benchmarks.history.clone import find_clone
from benchmarks.history.judge import Job, judge, replay_half
from benchmarks.history.sources import HistoryError, Source, read_sources

WORKERS = 2


def _run(sources: list[Source], clones: Path, out: Path | None, *, half: bool, writes_facts: bool) -> None:
    found = {source: find_clone(clones, source) for source in sources}  # before any slow work
    verdict = harness.Verdict()
    with harness.machine() as machine, ProcessPoolExecutor(WORKERS) as pool:
        project.install(machine)
        folder = (out or machine.root / "out").resolve()
        jobs = {
            source.name: Job(source, clone, machine.home, folder / source.name, writes_facts)
            for source, clone in found.items()
        }
        if half:
            print("\n".join(pool.map(replay_half, jobs.values())))
        else:
            histories = dict(zip(jobs, pool.map(judge, jobs.values()), strict=True))
            print(figures.table(histories), end="\n\n")
            figures.check_targets(figures.pooled(histories), verdict)
        machine.require_no_hook_errors()
    verdict.exit()


def main() -> None:
    sources = read_sources()
    parser = argparse.ArgumentParser(prog="python -m benchmarks.history", description=__doc__)
    parser.add_argument("clones", type=Path, metavar="CLONES", help="holds each repository as OWNER+NAME/repo")
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep the events, the banks and what was told here")
    parser.add_argument(
        "--only", nargs="+", choices=sources, default=list(sources), metavar="NAME", help="any of %(choices)s"
    )
    parser.add_argument("--half", action="store_true", help="stop halfway, and list the instructions repeated later")
    parser.add_argument("--no-facts", action="store_true", help="play a model that never writes a fact")
    options = parser.parse_args()
    try:
        chosen = [sources[name] for name in options.only]
        _run(chosen, options.clones, options.out, half=options.half, writes_facts=not options.no_facts)
    except HistoryError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
