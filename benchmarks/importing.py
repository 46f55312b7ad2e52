"""The time and memory of `mb import`, indexing included, as the input grows tenfold."""

import time

from benchmarks import harness


def main() -> None:
    verdict, seconds = harness.Verdict(), {}
    with harness.machine() as machine:
        for size in (1_000, 10_000):
            project, source = machine.project(f"bank-{size}"), machine.root / f"{size}.jsonl"
            harness.write_chats(source, size)
            start = time.perf_counter()
            peak = machine.peak_megabytes([*machine.mb_command, "import", str(source)], project)
            seconds[size] = time.perf_counter() - start
            print(f"{size:,} chats, {source.stat().st_size / 1e6:.0f} MB: {seconds[size]:.1f} s")
            verdict.at_most(f"memory, {size:,} chats", peak, 200, " MB")
    verdict.at_most("time for ten times the chats", seconds[10_000] / seconds[1_000], 12, "x")
    verdict.exit()


if __name__ == "__main__":
    main()
