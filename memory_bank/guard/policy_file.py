"""Reading one `policy.json`. Hooks and `mb policy check` share this reader, so they cannot disagree."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from memory_bank.errors import MemoryBankError
from memory_bank.guard import tokens

MODES = ("allow", "ask", "deny")  # from loosest to strictest
RISKS = ("low", "medium", "high")
BUILTINS = {
    "wipe": "deleting /, your home folder or the bank",
    "force-push": "force-pushing or deleting the main branch",
    "pipe-to-shell": "piping a download into a shell",
    "progress-log": "dropping existing entries from progress.md",
    "self-approval": "an agent approving its own calls, or changing or trusting a policy",
}
_RULE_KEYS = ("name", "action", "mode", "priority", "agent", "min_risk", "reason")
_MAX_PROBLEMS = 20


class Rule(NamedTuple):
    name: str
    token: tokens.Token
    mode: str
    priority: int = 0
    agent: str = "*"
    min_risk: str = "low"
    reason: str = ""


class PolicyFile:
    """What could be read of a file. One fault does not cost the user the denials around it."""

    def __init__(self, path: str, owner: str, text: str = "") -> None:
        self.path = path
        self.owner = owner  # user or bank
        self.text = text
        self.rules: list[Rule] = []
        self.builtins: dict[str, bool] = {}
        self.problems: list[str] = []
        self.is_trusted = owner == "user"
        try:
            self._read(_decode(text))
        except json.JSONDecodeError as error:
            mend = "remove the comma before it" if self._salvage(error.doc) else "correct the JSON"
            self.problems.append(f"{path}, line {error.lineno}, column {error.colno}: {error.msg}; {mend}")
        except (RecursionError, ValueError):
            self.problems.append(f"{path} is nested too deeply, or holds too long a number; correct it")

    def _salvage(self, text: str) -> bool:
        """A trailing comma leaves no doubt about what is denied."""
        try:
            self._read(_decode(re.sub(r'("(?:[^"\\]++|\\.)*+"?)|,(?=\s*+[\]}])', r"\1", text)))
        except (RecursionError, ValueError):
            return False
        return True

    @property
    def loosens(self) -> bool:
        return any(rule.mode == "allow" for rule in self.rules) or not all(self.builtins.values())

    @property
    def may_loosen(self) -> bool:
        return self.is_trusted and not self.problems

    @property
    def rules_in_force(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.mode != "allow" or self.may_loosen]

    def _complain(self, place: str, message: object) -> None:
        if len(self.problems) < _MAX_PROBLEMS:
            self.problems.append(f"{self.path}, {place}: {message}")

    def _members(self, value: object, place: str, known: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
        """An object's members, a repeated key's too. Keys match in any letter case, with - or _."""
        if not isinstance(value, tuple):
            self._complain(place, "this should be an object, in { }")
            return
        spellings = {_bare(key): key for key in known}
        for key, member in value:
            if _bare(key) in spellings:
                yield spellings[_bare(key)], member
            elif key not in ("$schema", "version", "comment"):
                self._complain(place, f"{key[:40]!r} is not known; use {', '.join(known)}")

    def _items(self, value: object, place: str) -> Iterator[tuple[str, Any]]:
        if not isinstance(value, list):
            self._complain(place, "this should be a list, in [ ]")
            value = [value] if value and isinstance(value, str | tuple) else []
        return ((f"{place}[{index}]", item) for index, item in enumerate(value))

    def _read(self, document: object) -> None:
        for section, value in self._members(document, "top level", ("permissions", "rules", "builtins")):
            if section == "permissions":
                for mode, listed in self._members(value, section, MODES):
                    for place, item in self._items(listed, f"{section}.{mode}"):
                        self._add(place, {"action": item, "mode": mode})
            elif section == "rules":
                for place, item in self._items(value, section):
                    self._add(place, dict(self._members(item, place, _RULE_KEYS)))
            else:
                for name, is_on in self._members(value, section, tuple(BUILTINS)):
                    if isinstance(is_on, bool):
                        self.builtins[name] = is_on
                    else:
                        self._complain(f"{section}.{name}", "this should be true or false, without quotes")

    def _add(self, place: str, fields: dict[str, Any]) -> None:
        try:
            self.rules.append(_rule(fields))
        except MemoryBankError as error:
            self._complain(place, error)


def _bare(key: str) -> str:
    return key.strip().lower().replace("-", "").replace("_", "")


def _decode(text: str) -> object:
    """Objects come as tuples of pairs, so that a second "deny" does not silently replace the first."""
    try:
        return json.loads(text, object_pairs_hook=tuple)
    except json.JSONDecodeError:
        plain = re.sub(r'"(?:[^"\\]++|\\.)*+"?|//[^\n]*+|/\*.*?(?:\*/|\Z)', _blank_comment, text, flags=re.DOTALL)
        return json.loads(plain, object_pairs_hook=tuple) if plain.strip() else ()


def _blank_comment(match: re.Match[str]) -> str:
    is_comment = match[0].startswith("//") or (match[0].startswith("/*") and match[0].endswith("*/"))
    return "\n".join(" " * len(line) for line in match[0].split("\n")) if is_comment else match[0]


def _rule(fields: dict[str, Any]) -> Rule:
    if "action" not in fields:
        raise MemoryBankError('the rule has no "action"; give it a token, such as "Mcp(db:drop_*)"')
    token, priority = tokens.parse(fields["action"]), fields.get("priority", 0)
    if type(priority) is not int:
        raise MemoryBankError('"priority" should be a whole number, without quotes')
    return Rule(
        name=_text(fields, "name") or str(token),
        token=token,
        mode=_choice(fields, "mode", MODES),
        priority=priority,
        agent=_text(fields, "agent").lower() or "*",
        min_risk=_choice(fields, "min_risk", RISKS) if "min_risk" in fields else RISKS[0],
        reason=_text(fields, "reason"),
    )


def _text(fields: dict[str, Any], key: str) -> str:
    if not isinstance(value := fields.get(key, ""), str):
        raise MemoryBankError(f'"{key}" should be text, in quotes')
    return value.strip()


def _choice(fields: dict[str, Any], key: str, choices: tuple[str, ...]) -> str:
    if (value := _text(fields, key).lower()) not in choices:
        raise MemoryBankError(f'"{key}" should be one of {", ".join(choices)}')
    return value
