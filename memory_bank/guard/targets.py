"""The files, URLs and git branches that a program's arguments name, and what the program does to them."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Literal, NamedTuple

from memory_bank import files, git
from memory_bank.guard import programs, wrappers
from memory_bank.guard.matching import Act
from memory_bank.guard.programs import (
    Flags,
    first,
    flag_value,
    has_flag,
    is_flag,
    is_known,
    split_flags,
    split_git_command,
)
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

_MIRROR_VALUED = (
    "-e -f -T -B -M --rsh --filter --exclude --include --exclude-from --include-from --files-from --rsync-path "
    "--backup-dir --link-dest --log-file --chmod --chown --bwlimit --port --timeout --transfers --config"
)
_MIRROR_FILTERS = "--exclude -f -F --filter --include --exclude-from --include-from --files-from"

_GIT_VALUED = "-o --push-option --repo --receive-pack --exec -b -B -c -C"  # of push, checkout and switch


class FileUse(NamedTuple):
    how: Literal["read", "append", "replace", "move", "remove"]
    path: str
    with_contents: bool = False  # everything under the path is touched too


def downloaded_urls(downloader: str, words: Sequence[str]) -> list[str]:
    flags, operands = split_flags(words, _DOWNLOADER_VALUED[downloader])
    candidates = [*operands, flags.get("--url", "")]
    return [word for word in candidates if "." in word or ":" in word or "localhost" in word]


def file_uses(name: str, words: Sequence[str], folder: str) -> list[FileUse]:
    """Return what the program `name` does to each file among its arguments, when run in `folder`."""
    if name == "git":
        return _git_uses(words, folder)
    if name in programs.COPIERS:
        return _copier_uses(name, words, folder)
    if name in programs.SCRIPTED or name == "perl":
        return _scripted_uses(name, words)
    if name in programs.DOWNLOADERS:
        return _downloader_uses(name, words)
    if name == "find":
        return _find_uses(words)
    if name == "dd":
        return _dd_uses(words)
    return _operand_uses(name, words)


def _git_uses(words: Sequence[str], folder: str) -> list[FileUse]:
    inside, subcommand, rest = split_git_command(words)
    flags, operands = split_flags(rest)
    if subcommand in programs.GIT_VIEWERS and not has_flag(flags, "-e -t -s"):  # these print none of its text
        return [FileUse("read", _stored_path(each, os.path.join(folder, inside))) for each in operands if ":" in each]
    if subcommand not in ("rm", "mv") or has_flag(flags, "--cached -n --dry-run"):
        return []
    return [use._replace(path=os.path.join(inside, use.path)) for use in file_uses(subcommand, rest, folder)]


def _stored_path(name: str, folder: str) -> str:
    """Return the file that `HEAD:a` or `:2:a` names. It starts at the repository's root, unless it starts with `./`."""
    path = name.rpartition(":")[2]
    repository = _repository_at(folder)
    return os.path.join(repository.root if repository and not path.startswith(("./", "../")) else folder, path)


def _copier_uses(name: str, words: Sequence[str], folder: str) -> list[FileUse]:
    flags, sources = split_flags(words, _MIRROR_VALUED if name == "rsync" else "-t --target-directory")
    target = flag_value(flags, "-t --target-directory") or ""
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


def _downloader_uses(name: str, words: Sequence[str]) -> list[FileUse]:
    flags, _ = split_flags(words, _DOWNLOADER_VALUED[name])
    saved = FileUse("replace", flag_value(flags, _DOWNLOADER_OUTPUT[name]) or "")
    sent = _curl_uploads(words) if name == "curl" else _repeated_flag_values(words, "--post-file --body-file")
    return [saved, *(FileUse("read", path) for path in sent)]


def _operand_uses(name: str, words: Sequence[str]) -> list[FileUse]:
    """Return the uses of a program that does the same to each of its operands."""
    flags, operands = split_flags(words, "-s -r --size --reference" if name in programs.OPERAND_WRITERS else "")
    if name in programs.VIEWERS:
        return [FileUse("read", path) for path in operands]
    if name in programs.OPERAND_WRITERS:
        keeps_text = name == "touch" or has_flag(flags, "-a --append")
        return [FileUse("append" if keeps_text else "replace", path) for path in operands]
    if name in programs.REMOVERS and "--help" not in flags:
        is_recursive = name in ("trash", "rimraf") or has_flag(flags, "-r -R --recursive")
        return [FileUse("remove", path, with_contents=is_recursive) for path in operands]
    return []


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
        flags, operands = split_flags(words, "-e -E")
        flag_gives_script = has_flag(flags, "-e -E")
    else:
        flags, operands = split_flags(words, programs.SCRIPTED[name])
        flag_gives_script = has_flag(flags, "-e -f --regexp --file")
    if not flag_gives_script:
        operands = operands[1:]

    is_in_place = name in ("sed", "perl") and has_flag(flags, "-i --in-place")
    uses = []
    if name in _GLOB_FLAGS and "--files" not in flags:
        uses = [
            FileUse("read", path) for path in _globs_as_paths(_repeated_flag_values(words, _GLOB_FLAGS[name]), operands)
        ]
    for path in operands:
        uses.append(FileUse("read", path))
        if is_in_place:
            uses.append(FileUse("replace", path))
    return uses


def _repeated_flag_values(words: Sequence[str], names: str) -> list[str]:
    """Return the values of flags that may be repeated."""
    flags = names.split()
    found = [value for flag, value in pairwise(words) if flag in flags]
    for word in words:
        flag, equals, value = word.partition("=")
        if equals and flag in flags:
            found.append(value)
    return found


def _globs_as_paths(patterns: list[str], folders: list[str]) -> Iterator[str]:
    """Yield a search's globs as paths. One that takes any name, or leaves files out, asks for no file."""
    for pattern in patterns:
        if os.path.basename(pattern).strip("*.") and not pattern.startswith("!"):
            yield from (os.path.join(folder, pattern.replace("**/", "")) for folder in folders or ["."])


def _curl_uploads(words: Sequence[str]) -> list[str]:
    """Return the files that curl sends: `-T FILE`, `-d @FILE` and `-F name=@FILE;type=…`."""
    paths = _repeated_flag_values(words, "-T --upload-file")
    paths += [
        data[1:] for data in _repeated_flag_values(words, "-d --data --data-binary --json") if data.startswith("@")
    ]
    for field in _repeated_flag_values(words, "-F --form"):
        paths.append(field.partition("=@")[2].partition(";")[0])
    return paths


def _without_jq_options(words: Sequence[str]) -> list[str]:
    """Return jq's arguments without its options.

    `--arg NAME VALUE` takes two words, and `-e` gives no script. Either would make `.env` look like a file.
    """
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
    """Return what the shell would expand an absolute pattern to.

    The glob module is too slow to import, and has no bound.
    """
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


def emptied_by_mirror(name: str, words: Sequence[str]) -> tuple[list[str], bool]:
    """Return the local folders that may lose all that is in them, and whether a filter may spare some of it."""
    flags, operands = split_flags(words, _MIRROR_VALUED)
    targets = []
    if name == "rclone" and first(operands) in ("sync", "purge"):
        targets = operands[1:][-1:]
    elif name == "rsync" and any(flag.startswith("--del") and flag != "--delay-updates" for flag in flags):
        targets = _rsync_targets(operands)
    if has_flag(flags, "-n --dry-run --list-only --help"):
        targets = []
    local = [target for target in targets if ":" not in target.partition("/")[0]]
    return local, has_flag(flags, _MIRROR_FILTERS) and "--delete-excluded" not in flags


def _rsync_targets(operands: list[str]) -> list[str]:
    """Return the folders that rsync would mirror into.

    `rsync a/ b` makes `b` like `a`, but `rsync a b` touches only `b/a`.
    """
    targets = []
    for source in operands[:-1]:
        name = os.path.basename(source.rpartition(":")[2])
        if name in ("", ".", ".."):
            targets.append(operands[-1])
        elif not globs.has_shell_wildcard(name):
            targets.append(os.path.join(operands[-1], name))
    return targets


def git_cleaned_files(act: Act) -> list[str]:
    """Return the paths that `git clean` would remove. Only `ls-files` is run, which changes nothing."""
    inside, subcommand, rest = split_git_command(act.words[1:])
    folder = os.path.realpath(os.path.join(act.folder, inside))
    if subcommand != "clean" or not is_known(act.folder) or not os.path.isdir(folder):
        return []

    import getopt

    try:
        options, paths = getopt.gnu_getopt(rest, "dfiqxXe:", ["force", "interactive", "quiet", "exclude="])
    except getopt.GetoptError:  # a dry run, a call for help, or a flag that git refuses too
        return []
    query = _listing_flags(options, paths)
    # Where git refuses the folder or a path, with 128, it would clean nothing either.
    listed = git.run(folder, "ls-files", "-z", "--others", *query, "--", *paths, settings=git.NO_HOOKS, codes=(0, 128))
    # Without --directory a slash marks a repository of its own, which goes only with a second -f.
    takes_repositories = "--directory" not in query and sum(flag in ("-f", "--force") for flag, _ in options) > 1
    names = [name for name in listed.text.split("\0") if name and (takes_repositories or not name.endswith("/"))]
    return [os.path.normpath(os.path.join(folder, name)) for name in names]


def _listing_flags(options: list[tuple[str, str]], paths: list[str]) -> list[str]:
    """Return the flags with which `ls-files` lists what these options of `git clean` select."""
    flags = dict(options)
    query = [f"--exclude={pattern}" for _, pattern in options if pattern]
    if "-x" not in flags:
        query.append("--exclude-standard")
    if "-X" in flags:
        query.append("--ignored")
    if "-d" not in flags and not paths:  # it leaves untracked folders alone, and these are listed with a slash
        query.append("--directory")
    return query


def branch_switched_to(act: Act) -> str | None:
    """Return the branch that `git switch` or `git checkout` names. None if the command leaves the branch as it is."""
    inside, subcommand, rest = split_git_command(act.words[1:])
    flags, operands = split_flags(rest, _GIT_VALUED)
    name = flag_value(flags, "-b -B -c -C") or first(operands)
    if subcommand == "switch":
        return name
    if subcommand != "checkout" or "--" in rest:
        return None
    if os.path.lexists(os.path.join(act.folder, inside, name)):  # it restores a file
        return None
    return name


def paths_checked_out(words: Sequence[str], folder: str) -> list[str]:
    """Return the paths whose changes `git checkout` would discard, where no `--` marks them as paths."""
    inside, subcommand, rest = split_git_command(words)
    flags, operands = split_flags(rest, "--conflict")
    if (
        subcommand != "checkout"
        or not operands
        or "--" in rest
        or has_flag(flags, "-b -B -t --track --orphan --detach")
    ):
        return []
    folder = os.path.join(folder, inside)
    if has_flag(flags, "--ours --theirs") or _names_files(operands[0], folder):
        return operands
    return operands[1:]  # the first is a commit


def _names_files(word: str, folder: str) -> bool:
    """Return True if an operand of `git checkout` names files.

    To git, a name that is both a branch's and a folder's means the branch.
    """
    if word == "." or word.startswith(("./", "../", ":/")) or "*" in word:
        return True
    if not os.path.lexists(os.path.join(folder, word)):
        return False
    repository = _repository_at(folder)
    return not repository or not os.path.isfile(os.path.join(repository.common_dir, "refs/heads", word))


def overwrites_main(act: Act, switched_to: str) -> bool:
    """Return True if this force-pushes or deletes the main branch. `switched_to`, if any, is the branch by then."""
    inside, subcommand, rest = split_git_command(act.words[1:])
    flags, operands = split_flags(rest, _GIT_VALUED)
    if subcommand != "push" or has_flag(flags, "-n --dry-run -h --help"):
        return False

    repository = _repository_at(os.path.join(act.folder, inside))
    current = switched_to
    if not current and repository:
        current = repository.branch()

    has_force_flag = has_flag(flags, "-f --force --force-with-lease --mirror -d --delete")
    for refspec in operands[1:] or _default_refspecs(flags):
        is_forced = has_force_flag or refspec.startswith(("+", ":"))
        if is_forced and _is_main(_target_branch(refspec, current), repository):
            return True
    return False


def _repository_at(folder: str) -> git.Repository | None:
    if not is_known(folder):
        return None
    return git.find(os.path.realpath(folder))


def _default_refspecs(flags: Flags) -> list[str]:
    if has_flag(flags, "--all --branches --mirror"):
        return ["*"]
    if "--tags" in flags:
        return []
    return ["HEAD"]


def _target_branch(refspec: str, current: str) -> str:
    """Return the remote's side of a refspec: `main` for `+fix:refs/heads/main`."""
    target = refspec.lstrip("+").rpartition(":")[2].removeprefix("refs/").removeprefix("heads/")
    if target in ("HEAD", "@"):
        return current
    return target


def _is_main(branch: str, repository: git.Repository | None) -> bool:
    if branch in ("*", "main", "master"):
        return True
    if not branch or not repository:
        return False
    return branch == _default_branch(repository)


def _default_branch(repository: git.Repository) -> str:
    head = files.read_bytes(os.path.join(repository.common_dir, "refs/remotes/origin/HEAD")) or b""
    return head.decode(errors="replace").strip().partition("refs/remotes/origin/")[2]
