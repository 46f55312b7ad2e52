"""A rule's pattern in the forms that Cursor matches as we do."""

from memory_bank.guard import command_match, matching
from memory_bank.guard.policy_file import Rule
from memory_bank.text import globs


class NotExpressible(Exception):
    """Cursor has no token that means this. The message says why."""


def of_rule(rule: Rule, project: str, *, to_user: bool) -> list[str]:
    """The patterns to export. The user's file holds in every project, so nothing in it may start from `project`."""
    kind, pattern = rule.token
    if "?" in pattern:
        raise NotExpressible("Cursor has no ? wildcard")
    if kind in ("Read", "Write"):
        return _with_contents(_absolute(rule, project, to_user=to_user))
    if kind == "Shell":
        return _command_forms(pattern, is_denial=rule.mode == "deny")
    if kind == "WebFetch":
        return _host_forms(pattern, is_denial=rule.mode == "deny")
    return [pattern]


def reaches_other_projects(rule: Rule, forms: list[str]) -> bool:
    """Whether a name that we look for in the project was exported as a name anywhere."""
    is_path = rule.token.kind in ("Read", "Write")
    return is_path and matching.is_bare_name(rule.token.pattern) and forms[0].startswith("**/")


def covers_whole(pattern: str, project: str) -> bool:
    """Whether, in Cursor, the pattern takes every file of the project, as `**/src/**` does in `~/src/shop`."""
    return globs.matches_token(matching.comparable(pattern), f"{matching.comparable(project)}/\0")


def _absolute(rule: Rule, project: str, *, to_user: bool) -> str:
    """Cursor tests absolute paths, so `**/src/**` would also match a `src` above the project."""
    pattern = rule.token.pattern.rstrip("/") or "/*"
    if pattern.startswith(("/", "~")):
        return pattern
    if rule.mode == "deny" and pattern.startswith("**/"):  # for us too, this holds outside the project
        return pattern
    if rule.mode == "deny" and matching.is_bare_name(pattern):
        anywhere = f"**/{pattern}"  # it names no machine's folders, so teammates can share it
        if not any(covers_whole(form, project) for form in _with_contents(anywhere)):
            return anywhere
    if to_user:
        raise NotExpressible("it is relative to a project; export it there, without --user")
    return matching.rooted(pattern, project)


def _with_contents(pattern: str) -> list[str]:
    """In Cursor `a/**/b` misses `a/b`, and a folder's name does not cover what is in it."""
    forms = []
    for form in dict.fromkeys((pattern, pattern.replace("/**/", "/"))):
        forms.append(form)
        if not form.endswith("*"):
            forms.append(f"{form}/**")
    return forms


def _host_forms(pattern: str, *, is_denial: bool) -> list[str]:
    domain = pattern.removeprefix("*.")
    if pattern != "*" and "*" in domain:
        raise NotExpressible("Cursor takes * only as the first part of a host")
    if is_denial and domain != pattern:
        return [pattern, domain]
    return [pattern]


def _command_forms(pattern: str, *, is_denial: bool) -> list[str]:
    if is_denial and ":" not in pattern:
        pattern = pattern.removesuffix(" *")
    forms = [form for reading in command_match.readings(pattern) for form in _reading_forms(reading)]
    return list(dict.fromkeys(forms))


def _reading_forms(reading: command_match.Reading) -> list[str]:
    """Cursor takes plain leading words, or one program, a colon and a glob. So `git push:*` matches no push there."""
    program, leading, rest = reading
    if not leading:
        return [program if rest is None else f"{program}:{rest}"]
    words = " ".join(leading)
    is_open_ended = rest in (None, "*")
    # Our * in a leading word stays within that word. Cursor's does not, which is the same only at an open end.
    if "*" in words.rstrip("*") or ("*" in words and not is_open_ended):
        raise NotExpressible("Cursor has no * for a single word")
    if not is_open_ended:
        return [f"{program}:{words} {rest}".rstrip()]
    if words.endswith("*"):
        return [f"{program}:{words}"]
    if ":" in words or "*" in program:
        return [f"{program}:{words}", f"{program}:{words} *"]
    return [f"{program} {words}"]
