"""Deciding on a tool call: rule out most calls cheaply, split the rest into acts, and judge each act."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from memory_bank.bank import layouts
from memory_bank.bank.layouts import user_instructions
from memory_bank.errors import MemoryBankError
from memory_bank.events import USUAL_SHELL, ToolCall
from memory_bank.guard import MODES, Decision, programs
from memory_bank.guard.policy import Policy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memory_bank.guard.effects import SimulatedShell
    from memory_bank.guard.matching import Act


_STRICTNESS = ("", *MODES)
_TOKEN_KINDS = {"read": "Read", "search": "Read", "fetch": "WebFetch", "mcp": "Mcp"}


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


def decide(
    policy: Policy, call: ToolCall, *, agent: str = "", risk: str = "high", is_last_check: bool = True
) -> Decision:
    """The decision on a whole call. `risk` is low, medium or high.

    An MCP call is `ToolCall("mcp", name=..., server=..., arguments=...)`. Without `is_last_check`, one that names no
    server is denied only if it would be for every server.
    """
    concerns_builtins = call.kind in ("shell", "write", "delete") or (call.kind == "mcp" and bool(call.arguments))
    concerns_denials = any(kind == _TOKEN_KINDS.get(call.kind) for kind, _ in policy.denials)
    if not policy.sources and not concerns_builtins and not concerns_denials:
        return Decision()
    return combine(explain(policy, call, agent=agent, risk=risk, is_last_check=is_last_check))


def explain(
    policy: Policy, call: ToolCall, *, agent: str = "", risk: str = "high", is_last_check: bool = True
) -> "list[tuple[Act, Decision]]":
    """Each thing that the call does, with the decision on it. One check that breaks leaves the others in force."""
    steps = []
    faults: list[Exception] = []
    try:
        acts = _acts_of_call(policy, call, faults)
    except Exception as error:
        from memory_bank.guard.matching import acts_of_tool

        steps.append(_unchecked(error) if isinstance(error, MemoryBankError) else _broken(error))
        acts = acts_of_tool(call)  # a denial of the tool itself still holds

    judges: list[Callable[[Act], list[Decision]]] = [
        lambda act: _by_instructions(policy, call, act, is_last_check=is_last_check)
    ]
    if policy.builtins and any(act.kind in ("Shell", "Write") for act in acts):
        with _collect_faults(faults):
            from memory_bank.guard import denials

            judges.append(denials.Builtins(policy, call).decisions)
    if policy.sources and acts:
        with _collect_faults(faults):
            from memory_bank.guard import matching

            judges.append(matching.Rules(policy, agent=agent, risk=risk, is_last_check=is_last_check).decisions)

    for act in acts:
        decisions = []
        for judge in judges:
            with _collect_faults(faults):
                decisions += judge(act)
        steps.append((act, strictest(decisions)))
    if faults:
        steps.append(_broken(faults[0]))
    return steps


@contextmanager
def _collect_faults(faults: list[Exception]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        faults.append(error)


def _by_instructions(policy: Policy, call: ToolCall, act: "Act", *, is_last_check: bool) -> list[Decision]:
    found = []
    if any(kind == act.kind for kind, _ in policy.denials):
        from memory_bank.guard import denials

        found += denials.judge_by_instructions(policy, act, is_last_check=is_last_check)
    if policy.guards_instructions and _may_change_instructions(call, act):
        from memory_bank.guard import denials

        found += denials.judge_instruction_change(policy.bank, call, act)
    return found


def _may_change_instructions(call: ToolCall, act: "Act") -> bool:
    """Spares an ordinary edit the imports."""
    if act.kind == "Write":
        is_named = any("instruction" in path.lower() for path in act.words)
        return is_named or act.with_contents or os.path.islink(user_instructions())
    if act.kind == "Shell":
        from memory_bank.guard import programs

        return bool(programs.mb_arguments(act.words))
    return "supersedes" in call.arguments


def _acts_of_call(policy: Policy, call: ToolCall, faults: list[Exception]) -> "list[Act]":
    if call.kind != "shell":
        return _acts_of_tool(policy, call)

    may_be_powershell = (call.shell or USUAL_SHELL) == "powershell"
    if not _command_could_match(policy, call.command, is_bash=not may_be_powershell):
        return []
    if may_be_powershell:
        from memory_bank.guard import powershell

        acts = powershell.analyse_powershell(
            call.command, call.cwd or policy.project, _bash, may_be_bash=not call.shell
        )
        if acts is not None:
            return acts
    try:
        from memory_bank.guard import bash

        return bash.analyse_bash(call.command, call.cwd or policy.project)
    except MemoryBankError:  # the command is past the limits
        raise
    except Exception as error:
        faults.append(error)

    from memory_bank.guard import bash

    return bash.analyse_without_parser(call.command, call.cwd or policy.project)


def _bash(folder: str) -> "SimulatedShell":
    from memory_bank.guard import bash  # most PowerShell needs no parser of bash

    return bash.BashReader(folder)


def _broken(error: Exception) -> "tuple[Act, Decision]":
    from memory_bank.chats import health
    from memory_bank.guard.matching import Act

    fault = health.describe_error(error)
    if isinstance(error, ImportError):
        fault = f"{error}; run `./install.sh` again"
    return Act("", (f"what the guard could not check: {fault}",)), Decision(fault=fault)


def _acts_of_tool(policy: Policy, call: ToolCall) -> "list[Act]":
    from memory_bank.guard import matching

    found = matching.acts_of_tool(call)
    if call.kind == "mcp" and call.arguments:
        found += matching.acts_of_mcp_arguments(call, policy.project)
    if call.kind == "search" and call.glob and (patterns := _restricted_read_patterns(policy)):
        found += matching.acts_of_glob(call, policy.project, patterns)
    return found


def _restricted_read_patterns(policy: Policy) -> list[str]:
    tokens = [rule.token for source in policy.sources for rule in source.rules if rule.mode != "allow"]
    return [pattern for kind, pattern in (*tokens, *policy.denials) if kind == "Read"]


def _unchecked(error: MemoryBankError) -> "tuple[Act, Decision]":
    from memory_bank.guard.matching import Act

    reason = f"a rule may apply to this command, but it cannot be checked: {error}"
    return Act("", ("the whole command",)), Decision("ask", "built-in:unchecked", reason, "built-in")


def combine(steps: "list[tuple[Act, Decision]]") -> Decision:
    """The strictest decision of the steps. A call is allowed only if all that it does is."""
    decision = strictest([each for _, each in steps])
    has_unmatched_act = any(not each.mode and not act.is_implied for act, each in steps)
    if decision.mode == "allow" and has_unmatched_act:
        decision = Decision()
    questions = tuple(_rule_and_subject(act, each) for act, each in steps if each.mode == "ask")
    fault = next((each.fault for _, each in steps if each.fault), "")
    return decision._replace(fault=fault, questions=questions)


def _rule_and_subject(act: "Act", decision: Decision) -> tuple[str, str]:
    if act.kind in ("Shell", "Mcp"):  # the call itself names these
        return decision.rule, ""
    return decision.rule, act.words[-1]


def strictest(decisions: list[Decision]) -> Decision:
    """Of those that are equally strict, the first."""
    return max(decisions, key=lambda decision: _STRICTNESS.index(decision.mode), default=Decision())


def _command_could_match(policy: Policy, command: str, *, is_bash: bool = True) -> bool:
    tokens = list(policy.denials)
    for source in policy.sources:
        tokens.extend(rule.token for rule in source.rules_in_force)
    tokens = [(kind, pattern) for kind, pattern in tokens if kind != "Mcp"]
    if not tokens and not policy.builtins and not policy.guards_instructions:
        return False

    text = command.lower().replace("\\\n", "")
    words = _possible_program_names(text)
    # Escapes can spell anything, and the words below are bash's.
    if "$'" in command or not is_bash or _may_start_windows_shell(text, words):
        return True
    if any(_token_could_match(kind, pattern, text, words) for kind, pattern in tokens):
        return True
    if policy.guards_instructions and _text_may_change_instructions(text, words):
        return True
    return bool(policy.builtins) and _builtin_could_match(policy, text, words)


def _builtin_could_match(policy: Policy, text: str, words: set[str]) -> bool:
    if any(words.intersection(_WORDS_OF_BUILTIN[name]) for name in policy.builtins):
        return True
    return _may_write(text, words) and _may_name_our_files(text, words)


def _possible_program_names(text: str) -> set[str]:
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

    name = programs.program_name(pattern.split()[0].partition(":")[0])
    is_plain_word = "*" not in name and "?" not in name and name.translate(_BLANK_SEPARATORS) == name
    spelling = rf"(?:-\w*m)?{re.escape(name)}[-.\d]*"  # also `pip3`, and `-mpip` after `python`
    return not is_plain_word or any(name in word and re.fullmatch(spelling, word) for word in words)


def _text_may_change_instructions(text: str, words: set[str]) -> bool:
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
