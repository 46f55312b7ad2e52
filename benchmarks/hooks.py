"""Each hook's time as a multiple of the floor, and its memory, on banks of 1,000 and 10,000 sessions."""

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import harness
from benchmarks.harness import Machine, Run, Verdict

SIZES = (1_000, 10_000)
LIMITS = {
    "sessionStart": 5,
    "beforeSubmitPrompt": 7,
    "preToolUse": 5,
    "postToolUseFailure": 5,
    "afterFileEdit": 4,
    "postToolUse": 5,
    "afterAgentResponse": 4,
    "preCompact": 4,
    "stop": 15,
    "sessionEnd": 15,
}


class Chats:
    """Whole chats, an event at a time in the order of `LIMITS`, each chat asking about a different earlier one."""

    def __init__(self, machine: Machine, project: Path, openings: list[str]) -> None:
        self.machine, self.project, self.openings = machine, project, openings
        self.prose, self.chat_id = harness.Prose(3), ""
        self.prompts = self.recalled = 0

    def fields(self, event: str) -> dict[str, Any]:
        file, shell = str(self.project / "src/app.py"), {"tool_name": "Shell", "tool_input": {"command": "pytest -q"}}
        by_event: dict[str, dict[str, Any]] = {
            "beforeSubmitPrompt": {"prompt": self.prose.random.choice(self.openings)},
            "preToolUse": shell,
            "postToolUseFailure": shell
            | {"error_message": f"FAILED tests/test_app.py::test_{self.prose.words(1)}\n1 failed"},
            "afterFileEdit": {"file_path": file, "edits": []},
            "postToolUse": {"tool_name": "Write", "tool_input": {"file_path": file, "content": self.prose.words(300)}},
            "afterAgentResponse": {"text": self.prose.words(70)},
        }
        return by_event.get(event, {})

    def fire(self, event: str) -> Run:
        if event == "sessionStart":
            self.chat_id = harness.new_id()
        run = self.machine.fire(event, self.project, self.chat_id, **self.fields(event))
        if event == "beforeSubmitPrompt":
            self.prompts, self.recalled = self.prompts + 1, self.recalled + ("may bear on" in run.output)
        return run

    def search(self) -> Run:
        run = self.machine.mb(self.project, "recall", "--json", self.prose.words(6))
        assert json.loads(run.output)["results"]
        return run

    def peak_megabytes(self) -> float:
        chat_id = harness.new_id()
        return max(
            self.machine.peak_megabytes(
                ["/bin/sh", "-c", self.machine.hook_command(event)],
                self.project,
                harness.payload(event, self.project, chat_id, **self.fields(event)),
            )
            for event in LIMITS
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=25)
    rounds, verdict = parser.parse_args().rounds, Verdict()
    with harness.machine() as machine:
        banks = {}
        for name, storage, size in (
            ("1,000", "local", SIZES[0]),
            ("10,000", "local", SIZES[1]),
            ("global", "global", SIZES[0]),
        ):
            project = machine.project(f"{storage}-{size}", storage)
            banks[name] = Chats(machine, project, harness.fill_bank(machine, project, size))
        cases: dict[str, Callable[[], Run]] = {
            f"{event} {name}": partial(chats.fire, event) for name, chats in banks.items() for event in LIMITS
        }
        floor, found = machine.against_floor(cases | {"recall": banks["10,000"].search}, rounds)
        print(f"floor {floor * 1000:.1f} ms; medians of {rounds} rounds")
        for event, limit in LIMITS.items():
            verdict.at_most(f"{event}, 1,000 sessions", found[f"{event} 1,000"], limit, "x")
            verdict.at_most(
                f"{event}, 10,000 sessions", found[f"{event} 10,000"], round(found[f"{event} 1,000"] * 1.5, 2), "x"
            )
        verdict.at_most("sessionStart, global bank", found["sessionStart global"], LIMITS["sessionStart"], "x")
        verdict.at_most("mb recall, 10,000 sessions", found["recall"], 15, "x")
        verdict.at_most("largest hook's memory, 10,000 sessions", banks["10,000"].peak_megabytes(), 60, " MB")
        print(f"prompts that were given a memory: {', '.join(f'{c.recalled}/{c.prompts}' for c in banks.values())}")
    verdict.exit()


if __name__ == "__main__":
    main()
