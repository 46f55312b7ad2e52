"""Wildcards, in three dialects.

|                 | `*` crosses `/` | `[a-z]` | `**/` may be nothing | `*` finds `.env` |
|-----------------|-----------------|---------|----------------------|------------------|
| `matches_token` | yes             | no      | after a `/`          | yes              |
| `matches_shell` | (one name)      | yes     | (one name)           | no               |
| `matches_path`  | yes             | yes     | yes                  | yes              |

In all three, `?` is any one character, and letter case counts.
"""

import re
from fnmatch import fnmatchcase

from memory_bank.errors import MemoryBankError

_BRACE_GROUP = r"""
    \{ ( [^{},]*+ (?: , [^{},]*+ )++ ) \}       # {a,b}, with no braces inside
"""


def matches_token(pattern: str, text: str) -> bool:
    """Return True if the text matches a permission token's pattern, such as `src/**/*.py` or `git push*`.

    Each piece between stars is taken at its first place, so no pattern can make this backtrack.
    """
    first, *pieces = pattern.split("*")
    if _find(first, text[: len(first)], 0) != 0:
        return False
    if not pieces:
        return len(text) == len(first)

    position = len(first)
    for index, piece in enumerate(pieces):
        follows_two_stars = index > 0 and not pieces[index - 1]
        if follows_two_stars and piece.startswith("/") and text.endswith("/", 0, position):
            position -= 1  # both slashes of `/**/` may be the same one
        if index == len(pieces) - 1:
            position = max(position, len(text) - len(piece))  # the last piece must end the text
        found = _find(piece, text, position)
        if found < 0:
            return False
        position = found + len(piece)
    return True


def _find(piece: str, text: str, start: int) -> int:
    """Return what `text.find(piece, start)` would, with `?` standing for any character."""
    if "?" not in piece:
        return text.find(piece, start)

    expression = ".".join(re.escape(literal) for literal in piece.split("?"))
    match = re.compile(expression, re.DOTALL).search(text, start)
    if match is None:
        return -1
    return match.start()


def expand_braces(word: str, limit: int) -> list[str]:
    """Expand `a{b,c}` to `ab` and `ac`. Raise MemoryBankError past `limit` characters."""
    words = [word]
    while "," in words[0]:
        group = re.search(_BRACE_GROUP, words[0], re.VERBOSE)
        if not group:
            break
        choices = group[1].split(",")
        if len(words) * len(choices) * len(word) > limit:
            raise MemoryBankError("its braces expand too far")
        words = [each.replace(group[0], choice, 1) for each in words for choice in choices]
    return words


def has_shell_wildcard(word: str) -> bool:
    return "*" in word or "?" in word or "[" in word


def matches_shell(pattern: str, name: str) -> bool:
    """Return True if a shell would expand the pattern to this file name. A hidden file needs a leading dot."""
    if name.startswith(".") != pattern.startswith("."):
        return False
    if "[" not in pattern:
        return matches_token(pattern, name)

    return fnmatchcase(name, pattern.replace("[^", "[!"))


def matches_path(pattern: str, path: str) -> bool:
    """Return True if a path with forward slashes matches a pattern given as an option, such as `**/*.pem`."""
    spellings = {pattern, pattern.replace("/**/", "/"), pattern.removeprefix("**/")}
    if path in spellings:  # a name such as `app/[id]` means itself
        return True
    return any(fnmatchcase(path, spelling) for spelling in spellings)
