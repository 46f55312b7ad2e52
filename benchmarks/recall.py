"""How often search finds the right session, and how often the prompt hook speaks when it should.

DATA holds a folder for each bank, `locomo-*` and `devmem`, with `sessions.jsonl` for `mb import` and
`questions.jsonl`, whose lines are `{"question", "sessions"}`. No sessions means that the question is unanswerable.
"""

import argparse
import json
import re
from concurrent.futures import ThreadPoolExecutor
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


def offered(machine: Machine, project: Path, question: Question) -> list[str]:
    """The sessions that the prompt hook brings up in a new chat."""
    output = machine.fire("beforeSubmitPrompt", project, harness.new_id(), prompt=question["question"]).output
    memories = json.loads(output).get("additional_context", "").partition("may bear on the prompt")[2]
    return re.findall(r", id ([^)]+)\)", memories)


def unasked(machine: Machine, project: Path, own: list[Question], foreign: list[Question], verdict: Verdict) -> None:
    # Otherwise each question would become a memory for the next.
    machine.mb(project, "config", "session_capture", "off")
    with ThreadPoolExecutor(2) as pool:
        told = list(pool.map(lambda question: offered(machine, project, question), own + foreign))
    machine.require_no_hook_errors()
    pairs = list(zip(own, told, strict=False))
    silent = [not sessions for question, sessions in pairs if not question["sessions"]]
    served = [bool(set(sessions) & set(question["sessions"])) for question, sessions in pairs if question["sessions"]]
    verdict.at_least(f"unasked: silent on {len(silent)} unanswerable", percent(silent), 90, "%")
    verdict.at_least(f"unasked: a right session for {len(served)} answerable", percent(served), 65, "%")
    verdict.at_least(
        f"unasked: silent on {len(foreign)} of LoCoMo's", percent([not each for each in told[len(own) :]]), 95, "%"
    )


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
        devmem = machine.root / "devmem"
        own = banks.pop(devmem)
        foreign = [question for questions in banks.values() for question in questions]
        unasked(machine, devmem, own, foreign, verdict)
    verdict.exit()


if __name__ == "__main__":
    main()
