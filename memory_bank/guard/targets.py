"""The files and URLs among a program's arguments."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Literal, NamedTuple

from memory_bank import git
from memory_bank.guard import mirrors, programs, wrappers
from memory_bank.guard.arguments import first, git_parts, has, is_flag, is_known, split, value_of
from memory_bank.text import globs

_MAX_MATCHES = 500
_DOWNLOADER_VALUED = {
    "curl": (
        "-o -H -d -X -u -A -e -F -T -b -c -m -w -x --output --header --data --data-raw --data-binary --json --request "
        "--user --user-agent --referer --form --cookie --max-time --retry --write-out --proxy"
    ),
    "wget": "-O -o -P -U -t -T --output-document --header --user-agent",
}
_GLOB_FLAGS = {"rg": "-g --glob --iglob", **dict.fromkeys(("grep", "egrep", "fgrep"), "--include")}
_DOWNLOADER_OUTPUT = {"curl": "-o --output", "wget": "-O --output-document"}


class FileUse(NamedTuple):
    how: Literal["read", "append", "replace", "move", "remove"]
    path: str
    with_contents: bool = False  # everything under the path is touched too


def urls(downloader: str, words: Sequence[str]) -> list[str]:
    flags, operands = split(words, _DOWNLOADER_VALUED[downloader])
    candidates = [*operands, flags.get("--url", "")]
    return [word for word in candidates if "." in word or ":" in word or "localhost" in word]


def file_uses(name: str, words: Sequence[str], folder: str) -> list[FileUse]:
    """What the program `name` does to each file among its arguments, when run in `folder`."""
    if name == "git":
        return _git_uses(words, folder)
    if name in programs.MIRRORS:
        return _mirror_uses(name, words, folder)
    if name in programs.COPIERS:
        return _copier_uses(name, words, folder)
    if name in programs.SCRIPTED or name == "perl":
        return _scripted_uses(name, words)
    if name in programs.WRITERS:
        return _writer_uses(name, words)
    if name in programs.VIEWERS:
        _, operands = split(words)
        return [FileUse("read", path) for path in operands]
    return []


def _git_uses(words: Sequence[str], folder: str) -> list[FileUse]:
    inside, subcommand, rest = git_parts(words)
    flags, operands = split(rest)
    if subcommand in programs.GIT_VIEWERS and not has(flags, "-e -t -s"):  # these print none of its text
        return [FileUse("read", _stored_path(each, os.path.join(folder, inside))) for each in operands if ":" in each]
    if subcommand not in ("rm", "mv") or has(flags, "--cached -n --dry-run"):
        return []
    return [use._replace(path=os.path.join(inside, use.path)) for use in file_uses(subcommand, rest, folder)]


def _stored_path(name: str, folder: str) -> str:
    """Return the file that `HEAD:a` or `:2:a` names. It starts at the repository's root, unless it starts with `./`."""
    path = name.rpartition(":")[2]
    repository = git.find(os.path.realpath(folder)) if is_known(folder) else None
    return os.path.join(repository.root if repository and not path.startswith(("./", "../")) else folder, path)


def _mirror_uses(name: str, words: Sequence[str], folder: str) -> list[FileUse]:
    uses = [FileUse("remove", path, with_contents=True) for path in mirrors.emptied(name, words, folder)]
    if name in programs.COPIERS:
        uses += _copier_uses(name, words, folder, mirrors.VALUED)
    return uses


def _copier_uses(name: str, words: Sequence[str], folder: str, valued: str = "-t --target-directory") -> list[FileUse]:
    flags, sources = split(words, valued)
    target = value_of(flags, "-t --target-directory") or ""
    if not target and len(sources) > 1:
        target = sources.pop()

    uses = []
    if name == "mv":
        uses = [FileUse("move", source, with_contents=True) for source in sources]
    elif name != "ln":
        uses = [FileUse("read", source) for source in sources]

    if not os.path.isdir(os.path.join(folder, target)):
        return [*uses, FileUse("replace", target)]
    for source in sources:
        copy = os.path.join(target, os.path.basename(source.rstrip("/")))
        uses.append(FileUse("replace", copy))
    return uses


def _writer_uses(name: str, words: Sequence[str]) -> list[FileUse]:
    if name in programs.REMOVERS:
        return _remover_uses(name, words)
    if name == "find":
        return _find_uses(words)
    if name == "dd":
        return _dd_uses(words)
    if name in programs.DOWNLOADERS:
        flags, _ = split(words, _DOWNLOADER_VALUED[name])
        saved = FileUse("replace", value_of(flags, _DOWNLOADER_OUTPUT[name]) or "")
        sent = _uploads(words) if name == "curl" else _values(words, "--post-file --body-file")
        return [saved, *(FileUse("read", path) for path in sent)]
    if name in programs.OPERAND_WRITERS:
        return _operand_writer_uses(name, words)
    return []


def _operand_writer_uses(name: str, words: Sequence[str]) -> list[FileUse]:
    flags, operands = split(words, "-s -r --size --reference")
    if name == "touch" or has(flags, "-a --append"):
        return [FileUse("append", path) for path in operands]
    return [FileUse("replace", path) for path in operands]


def _remover_uses(name: str, words: Sequence[str]) -> list[FileUse]:
    flags, operands = split(words)
    if "--help" in flags:
        return []
    is_recursive = name in ("trash", "rimraf") or has(flags, "-r -R --recursive")
    return [FileUse("remove", path, with_contents=is_recursive) for path in operands]


def _find_uses(words: Sequence[str]) -> list[FileUse]:
    find = wrappers.parse_find(words)
    deletes = "-delete" in words or any(first(command) == "rm" for command in find.commands)
    if not deletes or not find.takes_all:
        return []
    if find.is_shallow:
        return [FileUse("remove", os.path.join(root, "*")) for root in find.roots]
    return [FileUse("remove", root, with_contents=True) for root in find.roots]


def _dd_uses(words: Sequence[str]) -> list[FileUse]:
    uses = []
    for word in words:
        if word.startswith("if="):
            uses.append(FileUse("read", word.removeprefix("if=")))
        elif word.startswith("of="):
            uses.append(FileUse("replace", word.removeprefix("of=")))
    return uses


def _scripted_uses(name: str, words: Sequence[str]) -> list[FileUse]:
    if name == "jq":
        words = _without_jq_options(words)
    if name == "perl":
        flags, operands = split(words, "-e -E")
        flag_gives_script = has(flags, "-e -E")
    else:
        flags, operands = split(words, programs.SCRIPTED[name])
        flag_gives_script = has(flags, "-e -f --regexp --file")
    if not flag_gives_script:
        operands = operands[1:]

    is_in_place = name in ("sed", "perl") and has(flags, "-i --in-place")
    uses = []
    if name in _GLOB_FLAGS and "--files" not in flags:
        uses = [FileUse("read", path) for path in _globbed(_values(words, _GLOB_FLAGS[name]), operands)]
    for path in operands:
        uses.append(FileUse("read", path))
        if is_in_place:
            uses.append(FileUse("replace", path))
    return uses


def _values(words: Sequence[str], names: str) -> list[str]:
    """The values of flags that may be repeated."""
    flags = names.split()
    found = [value for flag, value in pairwise(words) if flag in flags]
    for word in words:
        flag, equals, value = word.partition("=")
        if equals and flag in flags:
            found.append(value)
    return found


def _globbed(patterns: list[str], folders: list[str]) -> Iterator[str]:
    """A search's globs as paths. One that takes any name, or leaves files out, asks for no file."""
    for pattern in patterns:
        if os.path.basename(pattern).strip("*.") and not pattern.startswith("!"):
            yield from (os.path.join(folder, pattern.replace("**/", "")) for folder in folders or ["."])


def _uploads(words: Sequence[str]) -> list[str]:
    """The files that curl sends: `-T FILE`, `-d @FILE` and `-F name=@FILE;type=…`."""
    paths = _values(words, "-T --upload-file")
    paths += [data[1:] for data in _values(words, "-d --data --data-binary --json") if data.startswith("@")]
    for field in _values(words, "-F --form"):
        paths.append(field.partition("=@")[2].partition(";")[0])
    return paths


def _without_jq_options(words: Sequence[str]) -> list[str]:
    """`--arg NAME VALUE` takes two words, and `-e` gives no script. Either would make `.env` look like a file."""
    kept = []
    rest = iter(words)
    for word in rest:
        if word in ("--arg", "--argjson"):
            next(rest, "")
            next(rest, "")
        elif not is_flag(word) or word == "-f":
            kept.append(word)
    return kept


def expand_wildcards(pattern: str, *, any_name: bool = False) -> list[str]:
    """What the shell would expand an absolute pattern to. The glob module is too slow to import, and has no bound."""
    if not globs.has_shell_wildcard(pattern):
        return []
    drive, rest = os.path.splitdrive(pattern)
    found = [drive + os.sep]
    for part in rest.replace(os.sep, "/").split("/"):
        if globs.has_shell_wildcard(part):
            found = list(islice(_matching_children(found, part, any_name=any_name), _MAX_MATCHES))
        else:
            found = [os.path.join(folder, part) for folder in found]
    return [path for path in found if os.path.lexists(path)]


def _matching_children(folders: list[str], pattern: str, *, any_name: bool) -> Iterator[str]:
    for folder in folders:
        try:
            names = sorted(os.listdir(folder))  # the first match decides which rule is named
        except OSError:
            continue
        for name in names:
            if globs.matches_shell(pattern, name) or (any_name and globs.matches_token(pattern.lower(), name.lower())):
                yield os.path.join(folder, name)
