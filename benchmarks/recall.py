"""How often search finds the right session.

DATA holds a folder for each bank, `locomo-*` and `devmem`, with `sessions.jsonl` for `mb import` and
`questions.jsonl`, whose lines are `{"question", "sessions"}`. No sessions means that the question is unanswerable.
"""

import argparse
import json
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import harness
from benchmarks.harness import Machine, Verdict

Question = dict[str, Any]
Banks = dict[Path, list[Question]]


class Figure(NamedTuple):
    """The share of questions with a right session among the first `top` results, and its targets in percent."""

    dataset: str
    top: int
    target: int
    semantic_target: int


FIGURES = (Figure("LoCoMo", 1, 74, 76), Figure("LoCoMo", 5, 93, 95), Figure("DevMemBench", 1, 78, 85))


def percent(outcomes: list[bool]) -> float:
    return 100 * sum(outcomes) / len(outcomes)


def hits(machine: Machine, project: Path, questions: list[Question], *, semantic: bool) -> list[list[bool]]:
    """For each answerable question, whether each of the top five results is right."""
    answerable = [question for question in questions if question["sessions"]]
    lines = "".join(" ".join(question["question"].split()) + "\n" for question in answerable)
    arguments = ["recall", "-", "--limit", "5"]
    if semantic:
        arguments.append("--semantic")
    output = machine.mb(project, *arguments, stdin=lines).output
    answers = [json.loads(line)["results"] for line in output.split("\n") if line]
    return [
        [result["session_id"] in question["sessions"] for result in results]
        for question, results in zip(answerable, answers, strict=True)
    ]


def import_banks(machine: Machine, data: Path) -> Banks:
    banks = {}
    for folder in sorted(path.parent for path in data.glob("*/questions.jsonl")):
        project = machine.project(folder.name)
        machine.mb(project, "import", str(folder / "sessions.jsonl"))
        banks[project] = [json.loads(line) for line in (folder / "questions.jsonl").read_text().split("\n") if line]
    return banks


def asked(machine: Machine, banks: Banks, verdict: Verdict, *, semantic: bool) -> None:
    found: dict[str, list[list[bool]]] = {"LoCoMo": [], "DevMemBench": []}
    for project, questions in banks.items():
        dataset = "DevMemBench" if project.name == "devmem" else "LoCoMo"
        found[dataset] += hits(machine, project, questions, semantic=semantic)
    for figure in FIGURES:
        rows = found[figure.dataset]
        share = percent([any(ranks[: figure.top]) for ranks in rows])
        label = f"{figure.dataset} hit@{figure.top}, {len(rows)} questions"
        if semantic:
            verdict.at_least(f"{label}, semantic", share, figure.semantic_target, "%")
        else:
            verdict.at_least(label, share, figure.target, "%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--semantic", action="store_true", help="measure with the model too")
    options = parser.parse_args()
    verdict = Verdict()
    with harness.machine() as machine:
        banks = import_banks(machine, options.data.resolve())
        asked(machine, banks, verdict, semantic=False)
        if options.semantic:
            asked(machine, banks, verdict, semantic=True)
    verdict.exit()


if __name__ == "__main__":
    main()
