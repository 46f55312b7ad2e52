"""Deciding on a tool call: rule out most calls cheaply, split the rest into acts, and judge each act."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from memory_bank.bank import layouts
from memory_bank.chats import health
from memory_bank.errors import MemoryBankError
from memory_bank.events import USUAL_SHELL, ToolCall
from memory_bank.guard import MODES, Decision, programs
from memory_bank.guard.policy import Policy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memory_bank.guard.matching import Act

    Judge = Callable[[Act], list[Decision]]

_STRICTNESS = ("", *MODES)
_TOKEN_KINDS = {"read": "Read", "search": "Read", "fetch": "WebFetch", "mcp": "Mcp"}

_DROP_QUOTES = str.maketrans("", "", "'\"\\")
_BLANK_SEPARATORS = str.maketrans(dict.fromkeys(";&|(){}<>`$=/,!", " "))
# A built-in denial can apply only to a command that holds one of its words, or that writes to a file of ours.
_BUILTIN_WORDS = frozenset(
    ("clean", "push", "approvals", "trust", "trusted", "policy.json", *programs.DELETERS, *programs.DOWNLOADERS)
)
_GUARDED_GIT_COMMANDS = frozenset(("clean", "push", "switch", "checkout"))
_INSTRUCTION_COMMANDS = ("remember", "confirm", "forget", "edit", "approvals")


def decide(
    policy: Policy, call: ToolCall, *, agent: str = "", risk: str = "high", is_last_check: bool = True
) -> Decision:
    """Return the decision on a whole call. `risk` is low, medium or high.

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
    """Return each act of the call, with the decision on it. One check that breaks leaves the others in force."""
    if call.kind == "shell" and not _command_could_match(policy, call.command, is_bash=not _may_be_powershell(call)):
        return []

    from memory_bank.guard import matching

    steps = []
    faults: list[Exception] = []
    try:
        if call.kind == "shell":
            acts = _acts_of_command(policy, call, faults)
        else:
            acts = matching.acts_of_tool(call) + _acts_of_arguments(policy, call)
    except Exception as error:
        label, decision = _unchecked(error) if isinstance(error, MemoryBankError) else _broken(error)
        steps.append((matching.Act("", (label,)), decision))
        acts = matching.acts_of_tool(call)  # a denial of the tool itself still holds

    judges: list[Judge] = []
    with _collect_faults(faults):
        judges += _denial_judges(policy, call, acts, faults, is_last_check=is_last_check)
    if policy.sources and acts:
        with _collect_faults(faults):
            judges.append(matching.Rules(policy, agent=agent, risk=risk, is_last_check=is_last_check).decisions)

    steps += [(act, _judge(act, judges, faults)) for act in acts]
    if faults:
        label, decision = _broken(faults[0])
        steps.append((matching.Act("", (label,)), decision))
    return steps


def combine(steps: "list[tuple[Act, Decision]]") -> Decision:
    """Return the strictest decision of the steps. A call is allowed only if all that it does is."""
    decision = strictest([each for _, each in steps])
    has_unmatched_act = any(not each.mode and not act.is_implied for act, each in steps)
    if decision.mode == "allow" and has_unmatched_act:
        decision = Decision()
    questions = tuple(_rule_and_subject(act, each) for act, each in steps if each.mode == "ask")
    fault = next((each.fault for _, each in steps if each.fault), "")
    return decision._replace(fault=fault, questions=questions)


def strictest(decisions: list[Decision]) -> Decision:
    """Return the strictest decision, or the first of several that are equally strict."""
    return max(decisions, key=lambda decision: _STRICTNESS.index(decision.mode), default=Decision())


def _acts_of_command(policy: Policy, call: ToolCall, faults: list[Exception]) -> "list[Act]":
    from memory_bank.guard import bash, powershell

    folder = call.cwd or policy.project
    if _may_be_powershell(call):
        acts = powershell.analyse_powershell(call.command, folder, bash.BashReader, may_be_bash=not call.shell)
        if acts is not None:
            return acts
    try:
        return bash.analyse_bash(call.command, folder)
    except MemoryBankError:  # the command is past the limits
        raise
    except Exception as error:
        faults.append(error)
    return bash.analyse_without_parser(call.command, folder)


def _may_be_powershell(call: ToolCall) -> bool:
    return (call.shell or USUAL_SHELL) == "powershell"


def _acts_of_arguments(policy: Policy, call: ToolCall) -> "list[Act]":
    """Return the acts that an MCP call's arguments or a search's glob imply."""
    patterns = _restricted_read_patterns(policy) if call.kind == "search" and call.glob else []
    if not patterns and not (call.kind == "mcp" and call.arguments):
        return []

    from memory_bank.guard import tool_arguments

    if patterns:
        return tool_arguments.acts_of_glob(call, policy.project, patterns)
    return tool_arguments.acts_of_mcp_arguments(call, policy.project)


def _restricted_read_patterns(policy: Policy) -> list[str]:
    tokens = [rule.token for source in policy.sources for rule in source.rules if rule.mode != "allow"]
    return [pattern for kind, pattern in (*tokens, *policy.denials) if kind == "Read"]


def _denial_judges(
    policy: Policy, call: ToolCall, acts: "list[Act]", faults: list[Exception], *, is_last_check: bool
) -> "list[Judge]":
    """Return the checks for built-in and instruction denials, or none if no act can meet one, as for most edits."""
    is_needed = False
    for act in acts:
        with _collect_faults(faults):
            is_needed |= (
                _may_meet_builtin(policy, act)
                or _may_change_instructions(policy, call, act)
                or act.is_denied_by_instruction(policy, is_last_check=is_last_check)
            )
    if not is_needed and not faults:
        return []

    from memory_bank.guard import denials

    def judge_change(act: "Act") -> list[Decision]:
        if not _may_change_instructions(policy, call, act):
            return []
        return denials.judge_instruction_change(policy.bank, call, act)

    return [
        lambda act: denials.judge_by_instructions(policy, act, is_last_check=is_last_check),
        judge_change,
        denials.Builtins(policy, call).decisions,
    ]


def _may_meet_builtin(policy: Policy, act: "Act") -> bool:
    """Return True if a check of `denials.Builtins` may object to the act, or needs to see it."""
    if not policy.builtins or act.kind not in ("Shell", "Write"):
        return False
    if act.kind == "Shell":
        is_guarded_git = not _GUARDED_GIT_COMMANDS.isdisjoint(act.words)
        return act.how == "download" or is_guarded_git or bool(programs.mb_arguments(act.words))
    if act.with_contents or (policy.bank and act.words[-1].lower().endswith(policy.bank.layout.log)):
        return True
    return any(map(act.is_within, policy.protected_paths()))


def _may_change_instructions(policy: Policy, call: ToolCall, act: "Act") -> bool:
    """Return True if instructions are guarded, and the act may write, remove or supersede one."""
    if not policy.guards_instructions:
        return False
    if act.kind == "Write":
        is_named = any("instruction" in path.lower() for path in act.words)
        return is_named or act.with_contents or os.path.islink(layouts.user_instructions())
    if act.kind == "Shell":
        return bool(programs.mb_arguments(act.words))
    return "supersedes" in call.arguments


def _judge(act: "Act", judges: "list[Judge]", faults: list[Exception]) -> Decision:
    """Return the strictest of the judges' decisions on an act, and add their errors to `faults`."""
    decisions = []
    for judge in judges:
        with _collect_faults(faults):
            decisions += judge(act)
    decision = strictest(decisions)
    if act.is_guess and decision.mode == "deny":
        return decision._replace(mode="ask", reason=f"this may amount to {act}, and if so: {decision.reason}")
    return decision


def _broken(error: Exception) -> tuple[str, Decision]:
    """Return the label and the decision of a step that a fault in the guard left unchecked."""
    fault = health.describe_error(error)
    if isinstance(error, ImportError):
        fault = f"{error}; run `./install.sh` again"
    return f"what the guard could not check: {fault}", Decision(fault=fault)


def _unchecked(error: MemoryBankError) -> tuple[str, Decision]:
    """Return the label and the decision of a call that is too large to check."""
    reason = f"a rule may apply to this command, but it cannot be checked: {error}"
    return "the whole command", Decision("ask", "built-in:unchecked", reason, "built-in")


@contextmanager
def _collect_faults(faults: list[Exception]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        faults.append(error)


def _rule_and_subject(act: "Act", decision: Decision) -> tuple[str, str]:
    if act.kind in ("Shell", "Mcp"):  # the call itself names these
        return decision.rule, ""
    return decision.rule, act.words[-1]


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
    return bool(policy.builtins) and _builtin_could_match(text, words)


def _builtin_could_match(text: str, words: set[str]) -> bool:
    if not words.isdisjoint(_BUILTIN_WORDS):
        return True
    may_name_our_files = (
        "progress" in text or _names_a_bank(text) or "*" in text or any(".md" in word for word in words)
    )
    return may_name_our_files and _may_write(text, words)


def _possible_program_names(text: str) -> set[str]:
    """Return everything that could be a program's name, however it is quoted or nested."""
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


def decide_all(policies: list[Policy], call: ToolCall, *, agent: str, is_last_check: bool) -> tuple[Decision, str]:
    """Return the strictest decision of these policies, and the project whose policy gave it."""
    verdicts = {decide(each, call, agent=agent, is_last_check=is_last_check): each for each in policies}
    decision = strictest(list(verdicts))
    questions = tuple(question for each in verdicts for question in each.questions)
    fault = max(each.fault for each in verdicts)
    return decision._replace(questions=questions, fault=fault), verdicts[decision].project
