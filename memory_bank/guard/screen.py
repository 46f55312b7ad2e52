"""The cheap test before parsing: could any rule match this command at all?"""

from memory_bank.guard import command_match, programs
from memory_bank.guard.policy import Policy

_UNQUOTED = dict.fromkeys(map(ord, "'\"\\"))
_SEPARATED = dict.fromkeys(map(ord, ";&|(){}<>`$=/,!"), " ")
_BY_KIND = {"Read": programs.READERS, "Write": programs.WRITERS, "WebFetch": frozenset(programs.DOWNLOADERS)}
_BY_BUILTIN = {
    "wipe": {"clean", *programs.DELETERS},
    "force-push": {"push"},
    "pipe-to-shell": set(programs.DOWNLOADERS),
    "progress-log": programs.DELETERS,
    "self-approval": {"approvals", "trust", "trusted", "policy.json", *programs.DELETERS},
}


def could_match(policy: Policy, command: str) -> bool:
    tokens = [rule.token for source in policy.sources for rule in source.rules_in_force if rule.token.kind != "Mcp"]
    if not tokens and not policy.builtins:
        return False
    if "$'" in command:  # escapes can spell anything
        return True
    lowered = command.lower().replace("\\\n", "")
    both = f"{lowered} {lowered.replace(chr(92) + 'n', ' ')}" if "\\n" in lowered else lowered
    words = {word.removesuffix(".exe") for word in both.translate(_UNQUOTED).translate(_SEPARATED).split()}
    writes = ">" in lowered.replace("2>&1", "").replace(">/dev/null", "") or not words.isdisjoint(programs.WRITERS)
    for token in tokens:
        if token.kind == "Shell":
            name = command_match.program_of(token.pattern)
            if name in words or "*" in name or "?" in name or name.translate(_SEPARATED) != name:
                return True
        elif (
            writes if token.kind == "Write" else words & _BY_KIND[token.kind] or (token.kind == "Read" and "<" in both)
        ):
            return True
    names_ours = any(sign in lowered for sign in ("progress", "memory-bank", "*")) or any(
        ".md" in word for word in words
    )
    return any(words & _BY_BUILTIN[name] for name in policy.builtins) or bool(policy.builtins and writes and names_ours)
