"""Cursor's additions to the protocol. Some of them block the agent until they are answered."""

from memory_bank.run.headless.permissions import Ask
from memory_bank.run.headless.wire import Message, parts, word

PROGRAMS = ("agent", "cursor-agent")
LOGIN_METHOD = "cursor_login"


async def answer(method: str, request: Message, label: str, ask: Ask | None) -> Message | None:
    """The outcome of a request, or None for a method that we do not know."""
    if method == "cursor/ask_question":
        return await _questions(request, label, ask)
    outcomes: dict[str, Message] = {
        # Accepting a plan grants nothing: each of its steps asks for its own permission.
        "cursor/create_plan": {"outcome": "accepted"},
        "cursor/update_todos": {"outcome": "accepted", "todos": parts(request, "todos")},
        "cursor/task": {"outcome": "completed"},
        "cursor/generate_image": {"outcome": "rejected", "reason": "This client does not handle images."},
    }
    return outcomes.get(method)


async def _questions(request: Message, label: str, ask: Ask | None) -> Message:
    answers = []
    for question in parts(request, "questions") if ask else ():
        assert ask
        options = {str(number): option for number, option in enumerate(parts(question, "options"), 1)}
        listing = "".join(f"\n  [{number}] {word(option, 'label', 'id')}" for number, option in options.items())
        most = len(options) if question.get("allowMultiple") else 1
        hint = f"Give {'numbers' if most > 1 else 'a number'}, or nothing to skip:"
        typed = await ask(f"{label} asks: {word(question, 'prompt')}{listing}\n{hint}")
        if chosen := [word(options[number], "id") for number in typed.replace(",", " ").split() if number in options]:
            answers.append({"questionId": word(question, "id"), "selectedOptionIds": chosen[:most]})
    if answers:
        return {"outcome": "answered", "answers": answers}
    return {"outcome": "skipped", "reason": "Nobody answered. Decide for yourself, and say what you chose."}
