"""One `policy.json`: how it is read, whether the user trusts it, and the starter that `mb policy init` writes.

Hooks and `mb policy check` share this reader, so they cannot disagree.
"""

import json
import os
import re
from _blake2 import blake2b  # hashlib's own, without the cost of loading OpenSSL
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypeVar

from memory_bank import files, places
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.guard import BUILTINS, MODES, POLICY_FILE, RISKS, TRUST_FOLDER, Mode
from memory_bank.text import host_formats

Owner = Literal["user", "bank"]
_Choice = TypeVar("_Choice", bound=str)

MAX_POLICY_BYTES = 1024 * 1024
FENCE = r"(?m)^[ \t]*(?:```|~~~).*$"  # a line that opens or closes a block of code in Markdown

_SECTIONS = ("permissions", "rules", "builtins")
_RULE_KEYS = ("name", "action", "except", "mode", "priority", "agent", "min_risk", "reason")
_IGNORED_KEYS = ("$schema", "version", "comment")
_MAX_PROBLEMS = 20
_STRING_OR_TRAILING_COMMA = r"""
    ( " (?: [^"\\]++ | \\. )*+ "? )     # "a, ]" is a string, and stays
    | , (?= \s*+ [\]}] )                # the comma of ["a",]
"""

STARTER = """\
// What coding agents must ask about, and what they may not do. Change it as you like.
// `mb policy check` validates this file, and `mb policy test 'git reset --hard'` explains a decision.
// Deny beats ask, and ask beats allow. To make an exception to a rule, use its "except".
{
  "permissions": {
    // These discard work that was never committed, which git cannot bring back.
    "ask": [
      "Shell(git reset --hard)",
      "Shell(git checkout --)", // a checkout of paths, with or without the --
      "Shell(git checkout --force)",
      "Shell(git checkout --patch)",
      "Shell(git checkout -p)",
      "Shell(git switch --force)",
      "Shell(git switch --discard-changes)",
      "Shell(git restore --worktree)",
      "Shell(git stash drop)",
      "Shell(git stash clear)",
      "Shell(git rm --force)",
      "Shell(git worktree remove --force)",
      "Shell(git checkout-index --force)",
      "Shell(git submodule deinit --force)"
    ],
    // Files that hold secrets. **/ means in any folder, outside the project too.
    "deny": [
      "Read(**/.dev.vars)",
      "Read(**/.netrc)",
      "Read(**/.pgpass)",
      "Read(**/.git-credentials)",
      "Read(**/*.p12)",
      "Read(**/*.pfx)",
      "Read(**/*.tfstate)",
      "Read(**/*.tfstate.backup)",
      "Read(**/id_rsa)",
      "Read(**/id_ecdsa)",
      "Read(**/id_ed25519)",
      "Read(~/.aws/credentials)",
      "Read(~/.config/gh/hosts.yml)",
      "Read(~/.docker/config.json)",
      "Read(~/.kube/config)",
      "Read(~/.npmrc)",
      "Read(~/.pypirc)"
    ]
  },
  "rules": [
    {
      "action": "Shell(git restore)",
      "except": ["Shell(git restore --staged)"], // this only unstages
      "mode": "ask",
      "reason": "this discards uncommitted changes"
    },
    {
      "action": "Shell(git clean --force)",
      "except": ["Shell(git clean -n*)", "Shell(git clean -fdn*)", "Shell(git clean --dry-run)"],
      "mode": "ask",
      "reason": "this deletes files that git does not track"
    },
    {
      "action": "Read(**/*.env)",
      "except": [
        "Read(**/*example.env)", "Read(**/*sample.env)", "Read(**/*template.env)",
        "Read(**/process.env)", "Read(**/import.meta.env)", // names in code, which a tool may be asked about
        "Read(**/.env/bin)", "Read(**/.env/lib)" // a Python environment of that name
      ],
      "mode": "deny",
      "reason": "this file may hold secrets; read its example, or ask the user"
    },
    {
      "action": "Read(**/.env.*)",
      "except": [
        "Read(**/.env*.example*)", "Read(**/.env*.sample*)", "Read(**/.env*.template*)", "Read(**/.env*.dist)",
        "Read(**/.env.defaults)", "Read(**/.env.schema)"
      ],
      "mode": "deny",
      "reason": "this file may hold secrets; read its example, or ask the user"
    },
    {
      "action": "Read(**/*.pem)",
      "except": ["Read(**/cert.pem)", "Read(**/cacert.pem)", "Read(**/fullchain.pem)", "Read(**/public.pem)"],
      "mode": "deny",
      "reason": "this file may hold a private key"
    },
    {"action": "Read(**/*.key)", "mode": "deny", "reason": "this file may hold a private key"},
    {
      "action": "Read(~/.ssh/*)",
      "except": ["Read(~/.ssh/*.pub)", "Read(~/.ssh/config)", "Read(~/.ssh/known_hosts)"],
      "mode": "deny",
      "reason": "this file may hold a private key"
    }
  ]
}
"""


class Rule(NamedTuple):
    name: str
    token: host_formats.Token
    mode: Mode
    priority: int = 0
    agent: str = "*"
    min_risk: str = "low"
    reason: str = ""
    exceptions: tuple[host_formats.Token, ...] = ()  # what the rule says nothing of, so that other rules decide


class PolicyFile:
    """What could be read of a file. One fault does not cost the user the denials around it."""

    def __init__(self, path: str, owner: Owner, text: str = "") -> None:
        self.path = path
        self.owner = owner
        self.text = text
        self.rules: list[Rule] = []
        self.builtins: dict[str, bool] = {}
        self.problems: list[str] = []
        self.is_trusted = owner == "user"
        try:
            self._read(_decode(text))
        except json.JSONDecodeError as error:
            fix = "correct the JSON"
            if self._read_without_trailing_commas(error.doc):
                fix = "remove the comma before it"
            elif re.search(FENCE, text):
                fix = "a policy inside a Markdown fence has no effect, so remove the fence and all that is outside it"
            self.problems.append(f"{path}, line {error.lineno}, column {error.colno}: {error.msg}; {fix}")
        except (RecursionError, ValueError):
            self.problems.append(f"{path} is nested too deeply, or holds too long a number; correct it")

    @property
    def loosens(self) -> bool:
        return any(rule.mode == "allow" for rule in self.rules) or not all(self.builtins.values())

    @property
    def may_loosen(self) -> bool:
        return self.is_trusted and not self.problems

    @property
    def rules_in_force(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.mode != "allow" or self.may_loosen]

    def _read_without_trailing_commas(self, text: str) -> bool:
        """Return True if that was the only fault in the JSON. A trailing comma leaves no doubt about what is denied."""
        try:
            self._read(_decode(re.sub(_STRING_OR_TRAILING_COMMA, r"\1", text, flags=re.VERBOSE)))
        except (RecursionError, ValueError):
            return False
        return True

    def _read(self, document: object) -> None:
        for section, value in self._members(document, "top level", _SECTIONS):
            if section == "permissions":
                self._read_permissions(value)
            elif section == "rules":
                self._read_rules(value)
            else:
                self._read_builtins(value)

    def _read_permissions(self, value: object) -> None:
        for mode, listed in self._members(value, "permissions", MODES):
            for place, item in self._items(listed, f"permissions.{mode}"):
                self._add_rule(place, {"action": item, "mode": mode})

    def _read_rules(self, value: object) -> None:
        for place, item in self._items(value, "rules"):
            self._add_rule(place, dict(self._members(item, place, _RULE_KEYS)))

    def _read_builtins(self, value: object) -> None:
        for name, is_on in self._members(value, "builtins", tuple(BUILTINS)):
            if isinstance(is_on, bool):
                self.builtins[name] = is_on
            else:
                self._add_problem(f"builtins.{name}", "this should be true or false, without quotes")

    def _members(self, value: object, place: str, known: tuple[str, ...]) -> Iterator[tuple[str, object]]:
        """Yield an object's members, a repeated key's too. Keys match in any letter case, with - or _."""
        if not isinstance(value, tuple):
            self._add_problem(place, "this should be an object, in { }")
            return
        spellings = {_normal_key(key): key for key in known}
        for key, member in value:
            known_key = spellings.get(_normal_key(key))
            if known_key:
                yield known_key, member
            elif key not in _IGNORED_KEYS:
                self._add_problem(place, f"{key[:40]!r} is not known; use {', '.join(known)}")

    def _items(self, value: object, place: str) -> Iterator[tuple[str, object]]:
        """Yield a list's items, each with its place. A text or an object that stands for the list is its one item."""
        if isinstance(value, list):
            for index, item in enumerate(value):
                yield f"{place}[{index}]", item
            return
        self._add_problem(place, "this should be a list, in [ ]")
        if value and isinstance(value, str | tuple):
            yield f"{place}[0]", value

    def _add_rule(self, place: str, fields: dict[str, Any]) -> None:
        try:
            rule = _parse_rule(fields)
        except MemoryBankError as error:
            self._add_problem(place, str(error))
            return
        for key, value in fields.items():
            try:
                rule = _with_option(rule, key, value)
            except MemoryBankError as error:  # the rule holds without it
                self._add_problem(place, str(error))
        exceptions = self._exceptions(fields.get("except", []), f"{place}.except", rule.token.kind)
        self.rules.append(rule._replace(exceptions=tuple(exceptions)))

    def _exceptions(self, value: object, place: str, kind: host_formats.TokenKind) -> Iterator[host_formats.Token]:
        """Yield a rule's exceptions. A faulty one is left out, so the rule holds without it."""
        for item_place, item in self._items(value, place):
            try:
                token = host_formats.parse_token(item)
            except MemoryBankError as error:
                self._add_problem(item_place, str(error))
                continue
            if token.kind == kind:
                yield token
            else:
                self._add_problem(item_place, f"this matches nothing that the rule does; write {kind}(…)")

    def _add_problem(self, place: str, message: str) -> None:
        if len(self.problems) < _MAX_PROBLEMS:
            self.problems.append(f"{self.path}, {place}: {message}")


def read_bank_file(bank: Bank) -> PolicyFile | None:
    """Return the bank's policy, if it has one. It may loosen rules only if the user has trusted this very text."""
    try:
        path = bank.file(POLICY_FILE)
    except (MemoryBankError, OSError) as error:
        return _unreadable(os.path.join(bank.path, POLICY_FILE), "bank", str(error))

    source = read_file(path, "bank")
    if source and source.loosens:
        source.is_trusted = is_trusted(bank, source.text)
    return source


def read_file(path: str, owner: Owner) -> PolicyFile | None:
    """Return the policy at `path`, or None if there is no file. An unreadable one has no rules, and a problem."""
    if not os.path.lexists(path):
        return None

    try:
        if os.path.getsize(path) > MAX_POLICY_BYTES:
            raise MemoryBankError(f"{path} is over the limit of {MAX_POLICY_BYTES // 1024**2} MiB; shorten it")
        return _parse_cached(path, owner, files.read_text(path))
    except (MemoryBankError, OSError) as error:
        return _unreadable(path, owner, str(error))


def _unreadable(path: str, owner: Owner, problem: str) -> PolicyFile:
    source = PolicyFile(path, owner)
    source.problems.append(problem)
    return source


def _normal_key(key: str) -> str:
    return key.strip().lower().replace("-", "").replace("_", "")


def _decode(text: str) -> object:
    """Parse JSON with comments. Objects come as tuples of pairs, so that a second "deny" does not replace the first."""
    try:
        return json.loads(text, object_pairs_hook=tuple)
    except json.JSONDecodeError:  # only now look for comments, which few files have
        plain = host_formats.strip_json_comments(text)
    if not plain.strip():
        return ()
    return json.loads(plain, object_pairs_hook=tuple)


@lru_cache(maxsize=2)
def _parse_cached(path: str, owner: Owner, text: str) -> PolicyFile:
    """Parse a policy once for each text: the gate reads both files for every call, and they seldom change."""
    return PolicyFile(path, owner, text)


def _parse_rule(fields: dict[str, Any]) -> Rule:
    if "action" not in fields:
        raise MemoryBankError('the rule has no "action"; give it a token, such as "Mcp(db:drop_*)"')
    token = host_formats.parse_token(fields["action"])
    return Rule(str(token), token, _parse_choice("mode", fields.get("mode", ""), MODES))


def _with_option(rule: Rule, key: str, value: object) -> Rule:
    """Return the rule with this key set, if it is one of the optional ones."""
    match key:
        case "name":
            return rule._replace(name=_parse_text(key, value) or rule.name)
        case "reason":
            return rule._replace(reason=_parse_text(key, value))
        case "agent":
            return rule._replace(agent=_parse_text(key, value).lower() or "*")
        case "min_risk":
            return rule._replace(min_risk=_parse_choice(key, value, RISKS))
        case "priority":
            return rule._replace(priority=_parse_whole_number(key, value))
    return rule


def _parse_whole_number(key: str, value: object) -> int:
    try:
        return int(str(value).removesuffix(".0"))
    except ValueError:
        raise MemoryBankError(f'"{key}" should be a whole number') from None


def _parse_text(key: str, value: object) -> str:
    if not isinstance(value, str):
        raise MemoryBankError(f'"{key}" should be text, in quotes')
    return value.strip()


def _parse_choice(key: str, value: object, choices: tuple[_Choice, ...]) -> _Choice:
    given = _parse_text(key, value).lower()
    for choice in choices:
        if choice == given:
            return choice
    raise MemoryBankError(f'"{key}" should be one of {", ".join(choices)}')


def digest(text: str) -> str:
    """Return the hash by which the guard's stored files know a text."""
    return blake2b(text.encode(errors="surrogatepass"), digest_size=20).hexdigest()


def _bank_trust_folder(bank: Bank) -> str:
    """Return the folder that holds an empty file for each text that the user trusts.

    It is outside the bank, where no clone reaches. Worktrees share the private folder, and so their trust.
    """
    return os.path.join(places.state_dir(), TRUST_FOLDER, digest(bank.private))


def is_trusted(bank: Bank, text: str) -> bool:
    return os.path.exists(os.path.join(_bank_trust_folder(bank), digest(text)))


def grant_trust(bank: Bank, text: str) -> None:
    files.make_private_dir(_bank_trust_folder(bank))
    files.create(os.path.join(_bank_trust_folder(bank), digest(text)))


def revoke_trust(bank: Bank) -> None:
    for name in files.names_in(_bank_trust_folder(bank)):
        files.remove(os.path.join(_bank_trust_folder(bank), name))


def write_starter(path: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if not files.create(path, STARTER, mode=0o666):
        raise MemoryBankError(f"{path} exists, and was left as it is; `mb policy init --print` shows the starter")
