"""What the user typed into Gemini CLI's dialogs: answers to its questions, and reasons for refusing a plan."""

from memory_bank.capture.entries import Entry
from memory_bank.events import ToolCall
from memory_bank.hosts.payloads import mapping, sequence, string

_BEFORE_FEEDBACK = "Plan rejected. User feedback: "
_AFTER_FEEDBACK = "\n\nThe plan is stored at: "


def replies(call: ToolCall) -> list[Entry]:
    if call.name == "ask_user":
        return _answers(call)
    if call.name == "exit_plan_mode" and call.output.startswith(_BEFORE_FEEDBACK):
        return [Entry("reply", call.output.removeprefix(_BEFORE_FEEDBACK).partition(_AFTER_FEEDBACK)[0])]
    return []


def _answers(call: ToolCall) -> list[Entry]:
    """They are keyed by their question's position. A picked option is the agent's text."""
    answers = mapping(mapping(call.output).get("answers"))
    found = []
    for position, asked in enumerate(map(mapping, sequence(call.arguments.get("questions")))):
        labels = [string(mapping(option), "label") for option in sequence(asked.get("options"))]
        if asked.get("type") == "yesno":
            labels += ["Yes", "No"]
        if said := _without_picked(string(answers, str(position)), labels):
            found.append(Entry("reply", said, string(asked, "question")))
    return found


def _without_picked(answer: str, labels: list[str]) -> str:
    """Several choices are joined by commas, and what was typed comes last."""
    rest = f"{answer.strip()}, "
    while picked := [label for label in labels if label and rest.startswith(f"{label}, ")]:
        rest = rest.removeprefix(f"{max(picked, key=len)}, ")
    return rest.removesuffix(", ")
