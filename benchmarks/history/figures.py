"""The figures, their targets, and how they are printed."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from benchmarks.harness import Verdict


class Figure(StrEnum):
    EFFORT_TOLD = "avoidable effort told in time"
    COSTS_TOLD = "avoidable costs told in time"
    REPLACED_FACTS = "replaced facts told again"
    FALSE_FAILURES = "briefs with a false failure"
    NEEDLESS_DOUBTS = "briefs with a needless doubt"
    OPEN_FAILURES = "open failures told"
    CURED_REPEATS = "repeated errors given their cure"
    EARLIER_WORK = "earlier work first, mb recall"
    EARLIER_WORK_BM25 = "earlier work first, plain BM25"
    COMMITS_CHAT = "a commit's chat first, mb recall"
    COMMITS_CHAT_BM25 = "a commit's chat first, plain BM25"
    REPEATED_INSTRUCTIONS = "repeated instructions in mb learn"
    ALL_INSTRUCTIONS = "all instructions in mb learn"
    BYTES = "bytes told a chat"


# In percent, except for bytes. Open failures are too few to aim at, and BM25 is there for comparison.
AT_MOST = {Figure.REPLACED_FACTS: 0, Figure.FALSE_FAILURES: 3, Figure.NEEDLESS_DOUBTS: 10, Figure.BYTES: 5000}
AT_LEAST = {
    Figure.EFFORT_TOLD: 50,
    Figure.CURED_REPEATS: 45,
    Figure.EARLIER_WORK: 55,
    Figure.COMMITS_CHAT: 56,
    Figure.REPEATED_INSTRUCTIONS: 90,
    Figure.ALL_INSTRUCTIONS: 85,
}


class Ratio(NamedTuple):
    """Kept as two counts, so that histories can be pooled."""

    part: int
    whole: int


Scores = dict[Figure, Ratio]


def share(outcomes: Iterable[bool]) -> Ratio:
    listed = list(outcomes)
    return Ratio(sum(listed), len(listed))


def pooled(histories: dict[str, Scores]) -> Scores:
    total = {}
    for figure in Figure:
        ratios = [scores[figure] for scores in histories.values()]
        total[figure] = Ratio(sum(ratio.part for ratio in ratios), sum(ratio.whole for ratio in ratios))
    return total


def table(histories: dict[str, Scores]) -> str:
    columns = histories | {"all": pooled(histories)}
    lines = [_line("", [name[:15] for name in columns])]
    for figure in Figure:
        lines.append(_line(figure, [_cell(figure, scores[figure]) for scores in columns.values()]))
    return "\n".join(lines)


def _line(title: str, cells: list[str]) -> str:
    return title.ljust(36) + "".join(cell.rjust(16) for cell in cells)


def _cell(figure: Figure, ratio: Ratio) -> str:
    if not ratio.whole:
        return "-"
    if figure is Figure.BYTES:
        return f"{ratio.part // ratio.whole:,}"
    return f"{ratio.part}/{ratio.whole} {100 * ratio.part / ratio.whole:3.0f}%"


def check_targets(scores: Scores, verdict: Verdict) -> None:
    for figure, ratio in scores.items():
        if figure not in AT_MOST and figure not in AT_LEAST:
            continue
        if not ratio.whole:
            print(f"{figure:58} nothing to measure")
        elif figure is Figure.BYTES:
            verdict.at_most(figure, ratio.part / ratio.whole, AT_MOST[figure])
        elif figure in AT_MOST:
            verdict.at_most(figure, 100 * ratio.part / ratio.whole, AT_MOST[figure], "%")
        else:
            verdict.at_least(figure, 100 * ratio.part / ratio.whole, AT_LEAST[figure], "%")
