"""What a `git` command would clean, check out or overwrite, for the built-in denials."""

import os
from collections.abc import Sequence

from memory_bank import files, git
from memory_bank.guard.acts import Act
from memory_bank.guard.arguments import Flags, first, git_parts, has, is_known, split, value_of

_VALUED_FLAGS = "-o --push-option --repo --receive-pack --exec -b -B -c -C"  # of push, checkout and switch


def cleaned_files(act: Act) -> list[str]:
    """Return the paths that `git clean` would remove. Only `ls-files` is run, which changes nothing."""
    inside, subcommand, rest = git_parts(act.words[1:])
    folder = os.path.realpath(os.path.join(act.folder, inside))
    if subcommand != "clean" or not os.path.isdir(folder):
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
    """The branch that `git switch` or `git checkout` names. None if the command leaves the branch as it is."""
    inside, subcommand, rest = git_parts(act.words[1:])
    flags, operands = split(rest, _VALUED_FLAGS)
    name = value_of(flags, "-b -B -c -C") or first(operands)
    if subcommand == "switch":
        return name
    if subcommand != "checkout" or "--" in rest:
        return None
    if os.path.lexists(os.path.join(act.folder, inside, name)):  # it restores a file
        return None
    return name


def paths_checked_out(words: Sequence[str], folder: str) -> list[str]:
    """The paths whose changes `git checkout` would discard, where no `--` marks them as paths."""
    inside, subcommand, rest = git_parts(words)
    flags, operands = split(rest, "--conflict")
    if subcommand != "checkout" or not operands or "--" in rest or has(flags, "-b -B -t --track --orphan --detach"):
        return []
    folder = os.path.join(folder, inside)
    if has(flags, "--ours --theirs") or _names_files(operands[0], folder):
        return operands
    return operands[1:]  # the first is a commit


def _names_files(word: str, folder: str) -> bool:
    """To git, a name that is both a branch's and a folder's means the branch."""
    if word == "." or word.startswith(("./", "../", ":/")) or "*" in word:
        return True
    if not os.path.lexists(os.path.join(folder, word)):
        return False
    repository = _repository_at(folder)
    return not repository or not os.path.isfile(os.path.join(repository.common_dir, "refs/heads", word))


def overwrites_main(act: Act, switched_to: str) -> bool:
    """Whether this force-pushes or deletes the main branch. `switched_to`, if any, is the branch by then."""
    inside, subcommand, rest = git_parts(act.words[1:])
    flags, operands = split(rest, _VALUED_FLAGS)
    if subcommand != "push" or has(flags, "-n --dry-run -h --help"):
        return False

    repository = _repository_at(os.path.join(act.folder, inside))
    current = switched_to
    if not current and repository:
        current = repository.branch()

    has_force_flag = has(flags, "-f --force --force-with-lease --mirror -d --delete")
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
    if has(flags, "--all --branches --mirror"):
        return ["*"]
    if "--tags" in flags:
        return []
    return ["HEAD"]


def _target_branch(refspec: str, current: str) -> str:
    """The remote's side of a refspec: `main` for `+fix:refs/heads/main`."""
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
