"""Reads a chat's messages: which words the user typed, and what a prompt asks for."""

import re
from functools import lru_cache
from itertools import pairwise

_NOTICE_TAGS = ("task-notification", "agent-notification", "bash-notification", "subagent_notification")
# Hosts wrap their own text in these, and send it as if the user had typed it.
_HOST_TAGS = (
    *_NOTICE_TAGS,
    *("system-reminder", "system_reminder", "teammate-message"),
    *("local-command-stdout", "local-command-stderr", "local-command-caveat", "command-message"),
    *("bash-input", "bash-stdout", "bash-stderr", "ide_opened_file", "ide_selection", "ide_diagnostics"),
    *("environment_context", "user_instructions", "turn_aborted", "skill", "hook_prompt", "hook_context"),
    *("user-prompt-submit-hook", "user_shell_command", "attached_files", "additional_data", "timestamp"),
    *("system_instruction", "system-instruction", "in-app-browser-context"),
)
_HOST_MESSAGES = (
    "[Request interrupted",
    "Caveat: The messages below",
    "This session is being continued from",
    "# AGENTS.md instructions",
    "Base directory for this skill:",
    "Stop hook feedback:",
    # Cursor's buttons and notices.
    "Briefly inform the user about the task result",
    "You are the forked subagent",
    "The above subagent result is already",
    "Issue reproduced, please proceed.",
    "The issue has been fixed. Please clean up",
    "Your previous response was interrupted.",
)
# A user's own sentence may open with these, so they count only as a whole message.
_WHOLE_HOST_MESSAGES = ("Tool loaded", "Start multitasking", "The issue has been fixed")
_HOST_ANSWERS = (
    *("API Error: ", "API Error (", "Invalid API key ·", "Prompt is too long", "Credit balance is too low"),
    "No response requested.",
)
_BACKGROUND_TASK = "Generate 0 to 3 hyperpersonalized suggestions"
_GIT_BUTTON = "Execute the selected diff-tab "
# Stands for that button's text. The turn stays a chore of its own, or its receipt would pass for the work's answer.
_GIT_COMMAND = "/diff-tab"
# What Cursor's Build button sends, below the plan's title if it has one.
_BUILD_BUTTON = r"(?:(?P<title>[^\n]+)\n\s*)?Implement the plan as specified(?:, it is attached|\.?$)"
_IMAGES = r"(?:\[Image(?: #\d+|: [^\]\n]*)\]\s*)+"
_IDE_CONTEXTS = ("# Context from my IDE", "# Files mentioned by the user:", "## My request:")
_FOR_CODEX = "## My request for Codex:"
_PLAN_OPENINGS = ("implement the following plan", "please implement this plan", "implement the plan")
# Example: "Split billing" in `# Plan: Split billing ## Context`, where the lines may have been joined.
_PLAN_HEADING = r"""(?xm)
    (?: ^ | \s ) \#{1,2} [ ]+ (?: Plan: [ ]* )?
    (?P<title> [^\n]+? )
    (?= [ ]+ \#{1,3} [ ] | $ )
"""


def _word_set(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


_HOUSEKEEPING_COMMANDS = _word_set(
    """/mb /clear /compact /config /context /cost /exit /help /hooks /login /mcp /model /permissions /resume /status
    /commit /diff-tab"""
)
_FILLER = _word_set(
    """a again ahead all alright also and at awesome back can carry continue cool could did do done fine for from go
    going good great hello hey hi i it just keep last left let lets lgtm looks me my next nice no now of off ok okay on
    option our perfect pick please pls proceed resume retry right s sorry sounds start stopped sure task thank thanks
    that the them then there these this those to try up us was we were what whats where with work working works y yeah
    yep yes you yup
    да дальше давай нет ок привет продолжай продолжи продолжим продолжить пожалуйста спасибо хорошо
    adelante continua continuar continúa dale favor gracias por pode prossiga seguir sigue sim sí vale
    bitte danke fortfahren ja mach weiter continuer continuez merci oui plaît il te vous vas avanti grazie per"""
)
# With filler, these answer or complain, and name no subject: "yes fix 1", "still broken", "do the first two".
_REPLY_WORDS = _word_set(
    """address any apply are both broken but doesn don each error errors fail failed failing fails first fix fixed
    fourth get getting implement is isn issue issues item items not nope number one ones only other point points problem
    rest same second skip step steps still suggestion suggestions third three too two way wrong"""
)
_POINTING_BACK = _word_set("it its that this these those them they also too instead again still here but more")
_OPENING_WORDS = 12
# Scripts without spaces: what is left of a prompt without these must still say something.
_UNSPACED_FILLER = (
    *("続けて", "続き", "続行", "進めて", "ください", "下さい", "お願い", "します", "ありがとう", "はい", "どうぞ"),
    *("继续", "繼續", "好的", "谢谢", "可以", "계속", "진행", "해주세요", "주세요", "해줘", "감사합니다"),
)
_CHORES = _word_set("commit commits committed push pushed pr ship коммит закоммить запушь")
_CHORE_DETAILS = _word_set(
    """add amend branch change changelog changes create draft everything force git launch main make master md message
    new open origin pull remote request stage submit update и"""
)
_UNSPACED_CHORES = ("コミット", "プッシュ", "提交", "推送", "커밋", "푸시")
_READ_CHARS = 300


@lru_cache(maxsize=256)
def typed_text(prompt: str) -> str:
    """Return the part of a prompt that the user wrote, or "" if the host wrote it all."""
    prompt = _without_host_tags_at_start(prompt.strip())
    if prompt.startswith("#"):
        prompt = _without_host_tags_at_start(_without_ide_context(prompt))
    if prompt.startswith("<command-name>"):
        return _tagged_command(prompt)
    if prompt.startswith("<user_query>"):
        return typed_text(_tag_content(prompt, "user_query"))
    if prompt.startswith("[Image") and (images := re.match(_IMAGES, prompt)):
        prompt = prompt[images.end() :]
    if prompt.startswith(_GIT_BUTTON):
        return _GIT_COMMAND
    prompt = _without_host_tags_at_end(prompt)
    return "" if _is_hosts_message(prompt) else prompt


def is_background_task(prompt: str) -> bool:
    """Return True if a prompt opens a thread that Codex runs for itself."""
    return prompt.lstrip().removeprefix("# Overview").lstrip().startswith(_BACKGROUND_TASK)


def is_hosts_answer(answer: str) -> bool:
    """Return True if an answer is a line that the host shows when the model gave none."""
    return answer.startswith(_HOST_ANSWERS) and "\n" not in answer.strip()


@lru_cache(maxsize=256)  # a chat's goal, title, topic and ending each ask about the same prompts
def requested_work(prompt: str) -> str:
    """Return the work that a prompt asks for; "" for "continue", "commit and push" or a bare slash command."""
    asked = _without_slash_command(typed_text(prompt))
    if is_plan(asked):
        return _plan_title(asked) or asked
    if is_chore(asked) or not _says_something(asked):
        return ""
    return asked


def is_reply(request: str) -> bool:
    """Return True if a request names no subject, and so means nothing without the answer before it."""
    words = _words_in(request)
    return not _names_a_task(words) and all(word in _REPLY_WORDS for word in words if _is_meaningful(word))


def stands_alone(prompt: str) -> bool:
    """Return True if a prompt can open a task: a plan, or a request that is no question and points back at nothing."""
    asked = requested_work(prompt)
    if is_plan(_without_slash_command(prompt)):
        return True
    if not asked[:1].isalpha():  # something pasted
        return False
    words = _words_in(asked)
    if "?" in asked[:_READ_CHARS] and words[:2] not in (["can", "you"], ["could", "you"]):
        return False
    subject = [word for word in words if _is_meaningful(word) and word not in _REPLY_WORDS]
    return (len(subject) > 2 or _is_unspaced(asked)) and _POINTING_BACK.isdisjoint(words[:_OPENING_WORDS])


def is_plan(prompt: str) -> bool:
    """Return True if a prompt hands over a plan, which the agent wrote."""
    return prompt[:40].lower().startswith(_PLAN_OPENINGS) or bool(_build_button(prompt))


def without_command(prompt: str) -> str:
    """Return what follows any slash command. `/mb remember` counts as one."""
    command = _slash_command(prompt)
    rest = prompt.removeprefix(command).lstrip()
    if command == "/mb":
        return rest.removeprefix("remember ")
    return rest


def task_command(prompt: str) -> str:
    """Return the prompt's slash command if it starts work, as `/review` does, or else ""."""
    command = _slash_command(typed_text(prompt))
    if command in _HOUSEKEEPING_COMMANDS:
        return ""
    return command


def is_chore(prompt: str) -> bool:
    """Return True if a prompt asks only to commit, push or open a pull request."""
    if prompt.startswith((_GIT_COMMAND, _GIT_BUTTON)):
        return True
    words = _words_in(prompt)
    opening = prompt[:_READ_CHARS]
    if any(chore in opening for chore in _UNSPACED_CHORES):
        rest = _without_unspaced("".join(words), (*_UNSPACED_CHORES, *_UNSPACED_FILLER, "して"))
        return len(rest) <= 3
    if _CHORES.isdisjoint(words) and "pull request" not in " ".join(words):
        return False
    return all(word in _CHORES or word in _CHORE_DETAILS or word in _FILLER for word in words)


def is_unspaced_letter(char: str) -> bool:
    """Return True for a letter of a script that puts no spaces between words."""
    is_east_asian = char >= "\u3040"
    is_thai_to_burmese = "\u0e00" <= char <= "\u109f"
    return char.isalpha() and (is_east_asian or is_thai_to_burmese)


def may_have_facts(answer: str) -> bool:
    """Return False, without parsing, for an answer that has no `For later chats` line."""
    return "for later chats" in answer.lower()


def _is_hosts_message(prompt: str) -> bool:
    if build := _build_button(prompt):
        return not build["title"]
    return prompt.startswith(_HOST_MESSAGES) or prompt.rstrip(".") in _WHOLE_HOST_MESSAGES or is_background_task(prompt)


def _build_button(prompt: str) -> re.Match[str] | None:
    return re.match(_BUILD_BUTTON, prompt) if "Implement the plan as" in prompt[:_READ_CHARS] else None


def _without_ide_context(prompt: str) -> str:
    """Remove the open files, selection and attachments that Codex puts first. They may quote its last heading."""
    is_context = prompt.startswith(_IDE_CONTEXTS)
    if not is_context and f"\n{_FOR_CODEX}" not in f"\n{prompt}":
        return prompt
    for heading in (_FOR_CODEX, "## My request:"):
        if heading in prompt:
            return prompt.rpartition(heading)[2].strip()
    return ""


def _without_host_tags_at_start(prompt: str) -> str:
    while prompt.startswith("<"):
        tag = prompt[1:40].replace(">", " ").partition(" ")[0]
        if tag not in _HOST_TAGS:
            break
        if tag in _NOTICE_TAGS:  # the host adds advice after these
            return ""
        prompt = prompt.partition(f"</{tag}>")[2].strip()
    return prompt


def _without_host_tags_at_end(prompt: str) -> str:
    while prompt.endswith(">"):
        tag = prompt[-40:-1].rpartition("</")[2]
        if tag not in _HOST_TAGS or f"<{tag}" not in prompt:
            break
        prompt = prompt.rpartition(f"<{tag}")[0].rstrip()
    return prompt


def _tagged_command(prompt: str) -> str:
    """Return the slash command and its arguments, which Claude Code sends in tags."""
    command = f"{_tag_content(prompt, 'command-name')} {_tag_content(prompt, 'command-args')}".strip()
    if command in _HOUSEKEEPING_COMMANDS:
        return ""
    return command


def _tag_content(prompt: str, tag: str) -> str:
    return prompt.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def _slash_command(prompt: str) -> str:
    """Return the `/review` of `/review the export`, and "" for a path such as `/etc/hosts`."""
    if not prompt.lstrip().startswith("/"):
        return ""
    first = prompt.split(None, 1)[0]
    if "/" in first[1:] or "." in first:
        return ""
    return first


def _without_slash_command(prompt: str) -> str:
    command = _slash_command(prompt)
    if not command:
        return prompt
    if command in _HOUSEKEEPING_COMMANDS:
        return ""
    return prompt.removeprefix(command).lstrip(" \n-")


def _plan_title(prompt: str) -> str:
    heading = _build_button(prompt) or re.search(_PLAN_HEADING, prompt[:600])
    return heading["title"].strip() if heading else ""


@lru_cache(maxsize=16)
def _words_in(prompt: str) -> list[str]:
    lowered = prompt[:_READ_CHARS].lower().replace("[redacted]", "")
    return re.findall(r"[^\W_]+", lowered)


def _says_something(prompt: str) -> bool:
    """Return True if a prompt is more than a reply or a nudge. In any language, one word alone is not."""
    words = _words_in(prompt)
    telling = [word for word in words if _is_meaningful(word)]
    if _is_unspaced(prompt):
        return len(_without_unspaced("".join(telling), _UNSPACED_FILLER)) > 3
    return (bool(telling) and len(words) > 1) or _names_a_task(words)


def _names_a_task(words: list[str]) -> bool:
    """Return True for a prompt such as "start working on task 003", though none of its words says anything alone."""
    return any(word == "task" and following.isdecimal() for word, following in pairwise(words))


def _is_meaningful(word: str) -> bool:
    return len(word) > 1 and word not in _FILLER and not word.isdecimal()


def _is_unspaced(prompt: str) -> bool:
    opening = prompt[:_READ_CHARS]
    return not opening.isascii() and any(map(is_unspaced_letter, opening))


def _without_unspaced(letters: str, pieces: tuple[str, ...]) -> str:
    for piece in pieces:
        letters = letters.replace(piece, "")
    return letters
