"""The cheap test before parsing: could any rule match this command at all?"""

import re

from memory_bank.bank import layouts
from memory_bank.guard import programs
from memory_bank.guard.policy import Policy

_DROP_QUOTES = str.maketrans("", "", "'\"\\")
_BLANK_SEPARATORS = str.maketrans(dict.fromkeys(";&|(){}<>`$=/,!", " "))
# A built-in denial can apply only to a command that holds one of its words, or that writes to a file of ours.
_WORDS_OF_BUILTIN = {
    "wipe": {"clean", *programs.DELETERS},
    "force-push": {"push"},
    "pipe-to-shell": programs.DOWNLOADERS,
    "progress-log": programs.DELETERS,
    "self-approval": {"approvals", "trust", "trusted", "policy.json", *programs.DELETERS},
}
_INSTRUCTION_COMMANDS = ("remember", "confirm", "forget", "edit", "approvals")


def could_match(policy: Policy, command: str, *, is_bash: bool = True) -> bool:
    tokens = list(policy.denials)
    for source in policy.sources:
        tokens.extend(rule.token for rule in source.rules_in_force)
    tokens = [(kind, pattern) for kind, pattern in tokens if kind != "Mcp"]
    if not tokens and not policy.builtins and not policy.guards_instructions:
        return False

    text = command.lower().replace("\\\n", "")
    words = _words(text)
    # Escapes can spell anything, and the words below are bash's.
    if "$'" in command or not is_bash or _may_start_windows_shell(text, words):
        return True
    if any(_token_could_match(kind, pattern, text, words) for kind, pattern in tokens):
        return True
    if policy.guards_instructions and _may_change_instructions(text, words):
        return True
    return bool(policy.builtins) and _builtin_could_match(policy, text, words)


def _builtin_could_match(policy: Policy, text: str, words: set[str]) -> bool:
    if any(words.intersection(_WORDS_OF_BUILTIN[name]) for name in policy.builtins):
        return True
    return _may_write(text, words) and _may_name_our_files(text, words)


def _words(text: str) -> set[str]:
    """Everything that could be a program's name, however it is quoted or nested."""
    if "\\n" in text:  # a line break to printf, but a plain `n` to the shell
        text += " " + text.replace("\\n", " ")
    words = text.translate(_DROP_QUOTES).translate(_BLANK_SEPARATORS).split()
    return {word.removesuffix(".exe").removesuffix(".cmd") for word in words}


def _may_start_windows_shell(text: str, words: set[str]) -> bool:
    return "pwsh" in text or "powershell" in text or ("cmd" in words and "/c " in text)


def _token_could_match(kind: str, pattern: str, text: str, words: set[str]) -> bool:
    if kind == "Read":
        return "<" in text or not words.isdisjoint(programs.READERS)
    if kind == "Write":
        return _may_write(text, words)
    if kind == "WebFetch":
        return not words.isdisjoint(programs.DOWNLOADERS)

    from memory_bank.guard import arguments

    name = arguments.program(pattern.split()[0].partition(":")[0])
    is_plain_word = "*" not in name and "?" not in name and name.translate(_BLANK_SEPARATORS) == name
    spelling = rf"(?:-\w*m)?{re.escape(name)}[-.\d]*"  # also `pip3`, and `-mpip` after `python`
    return not is_plain_word or any(name in word and re.fullmatch(spelling, word) for word in words)


def _may_change_instructions(text: str, words: set[str]) -> bool:
    may_run_mb = "mb" in words or "memory_bank" in text or "$" in text
    if may_run_mb and not words.isdisjoint(_INSTRUCTION_COMMANDS):
        return True
    return ("instruction" in text or _names_a_bank(text)) and _may_write(text, words)


def _names_a_bank(text: str) -> bool:
    return any(name in text for name in layouts.ADOPTED_NAMES)  # `.memory-bank` holds one of them


def _may_write(text: str, words: set[str]) -> bool:
    has_redirection = ">" in text.replace("2>&1", "").replace(">/dev/null", "")
    return has_redirection or not words.isdisjoint(programs.WRITERS)


def _may_name_our_files(text: str, words: set[str]) -> bool:
    if "progress" in text or _names_a_bank(text) or "*" in text:
        return True
    return any(".md" in word for word in words)
