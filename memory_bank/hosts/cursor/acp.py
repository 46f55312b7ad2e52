"""Cursor's CLI as an ACP agent. Some of its additions to the protocol block it until they are answered."""

from memory_bank.hosts.acp import Ask, Dialect
from memory_bank.hosts.acp_messages import Message, parts, word


class Cursor(Dialect):
    title = "Cursor's CLI"
    programs = ("agent", "cursor-agent")
    command = "agent acp"
    login_method = "cursor_login"
    login_hint = "agent login"
    sandbox_flag = "--sandbox"
    extension_prefix = "cursor/"

    def install_advice(self) -> str:
        return "install Cursor's CLI (https://cursor.com/cli) and run `agent login`, or give another --agent-command"

    def login_advice(self, program: str, name: str) -> str:
        if name not in self.programs:  # a wrapper, which may have no such subcommand
            name = "agent"
        return f"run `{name} login`, or set CURSOR_API_KEY"

    def plan_in(self, method: str, request: Message) -> str | None:
        if method == "cursor/create_plan":
            return word(request, "plan", "overview")
        return None

    async def answer(self, method: str, request: Message, label: str, ask: Ask | None) -> Message | None:
        if method == "cursor/ask_question":
            return await _answer_questions(request, label, ask)
        outcomes: dict[str, Message] = {
            # Accepting a plan grants nothing: each of its steps asks for its own permission.
            "cursor/create_plan": {"outcome": "accepted"},
            "cursor/update_todos": {"outcome": "accepted", "todos": parts(request, "todos")},
            "cursor/task": {"outcome": "completed"},
            "cursor/generate_image": {"outcome": "rejected", "reason": "This client does not handle images."},
        }
        return outcomes.get(method)


async def _answer_questions(request: Message, label: str, ask: Ask | None) -> Message:
    answers = []
    if ask:
        for question in parts(request, "questions"):
            if chosen := await _choose(question, label, ask):
                answers.append({"questionId": word(question, "id"), "selectedOptionIds": chosen})
    if answers:
        return {"outcome": "answered", "answers": answers}
    return {"outcome": "skipped", "reason": "Nobody answered. Decide for yourself, and say what you chose."}


async def _choose(question: Message, label: str, ask: Ask) -> list[str]:
    """The ids of the options that the user picks by number."""
    options = {str(number): option for number, option in enumerate(parts(question, "options"), 1)}
    takes_several = question.get("allowMultiple") and len(options) > 1
    lines = [f"{label} asks: {word(question, 'prompt')}"]
    lines += [f"  [{number}] {word(option, 'label', 'id')}" for number, option in options.items()]
    if takes_several:
        lines.append("Give numbers, or nothing to skip:")
    else:
        lines.append("Give a number, or nothing to skip:")

    typed = await ask("\n".join(lines))
    chosen = [word(options[number], "id") for number in typed.replace(",", " ").split() if number in options]
    most = len(options) if takes_several else 1
    return chosen[:most]
