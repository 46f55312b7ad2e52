"""How often search finds the right session, and how often the prompt hook speaks when it should.

DATA holds a folder for each bank, `locomo-*` and `devmem`, with `sessions.jsonl` for `mb import` and
`questions.jsonl`, whose lines are `{"question", "sessions"}`. No sessions means that the question is unanswerable.
"""

import argparse
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks import harness
from benchmarks.harness import Machine, Verdict

Question = dict[str, Any]
TARGETS = {False: (74, 93, 78), True: (76, 95, 85)}


def percent(outcomes: list[bool]) -> float:
    return 100 * sum(outcomes) / len(outcomes)


def hits(machine: Machine, project: Path, questions: list[Question], *, semantic: bool) -> list[list[bool]]:
    """For each answerable question, whether each of the top five results is right."""
    asked = [question for question in questions if question["sessions"]]
    lines = "".join(" ".join(question["question"].split()) + "\n" for question in asked)
    output = machine.mb(project, "recall", "-", "--limit", "5", *["--semantic"] * semantic, stdin=lines).output
    answers = [json.loads(line)["results"] for line in output.split("\n") if line]
    return [
        [result["session_id"] in question["sessions"] for result in results]
        for question, results in zip(asked, answers, strict=True)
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--semantic", action="store_true", help="measure with the model too")
    options, verdict = parser.parse_args(), Verdict()
    with harness.machine() as machine:
        banks = {}
        for folder in sorted(path.parent for path in options.data.resolve().glob("*/questions.jsonl")):
            project = machine.project(folder.name)
            machine.mb(project, "import", str(folder / "sessions.jsonl"))
            banks[project] = [json.loads(line) for line in (folder / "questions.jsonl").read_text().split("\n") if line]
        devmem = machine.root / "devmem"
        for semantic in (False, True) if options.semantic else (False,):
            found = {
                project: hits(machine, project, questions, semantic=semantic) for project, questions in banks.items()
            }
            locomo = [ranks for project, rows in found.items() if project != devmem for ranks in rows]
            figures = (("LoCoMo", locomo, 1), ("LoCoMo", locomo, 5), ("DevMemBench", found[devmem], 1))
            for (name, rows, k), target in zip(figures, TARGETS[semantic], strict=True):
                label = f"{name} hit@{k}, {len(rows)} questions{', semantic' if semantic else ''}"
                verdict.at_least(label, percent([any(ranks[:k]) for ranks in rows]), target, "%")
        foreign = [question for project, questions in banks.items() if project != devmem for question in questions]
        unasked(machine, devmem, banks[devmem], foreign, verdict)
    verdict.exit()


if __name__ == "__main__":
    main()
