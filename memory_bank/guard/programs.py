"""What we know of common programs: which run another command, and which read, write or fetch their arguments."""

import os
from collections.abc import Iterator, Sequence

from memory_bank.guard.arguments import git_parts, has, is_assignment, is_flag, split, value_of

SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "csh", "tcsh")
DOWNLOADERS = ("curl", "wget")
# The flags that take a value, and how many operands come before the command.
_WRAPPERS = {
    "sudo": ("-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --chdir", 0),
    "doas": ("-u -C", 0),
    "env": ("-u -C -S -P --unset --chdir --split-string", 0),
    "timeout": ("-s -k --signal --kill-after", 1),
    "xargs": ("-I -J -n -P -L -d -E -s -a --max-args --max-procs --delimiter --arg-file", 0),
    "nice": ("-n --adjustment", 0),
    "ionice": ("-c -n --class --classdata", 0),
    "stdbuf": ("-i -o -e", 0),
    "time": ("-f -o --format --output", 0),
    "exec": ("-a", 0),
    "flock": ("-w -E --timeout", 1),
    "watch": ("-n --interval", 0),
    "strace": ("-o -e -p -s", 0),
    "npx": ("-p --package", 0),
    "uvx": ("--from --with -p --python", 0),
    **dict.fromkeys(("taskset", "chrt"), ("", 1)),
    **dict.fromkeys(("command", "builtin", "nohup", "setsid", "busybox", "caffeinate", "unbuffer", "coproc"), ("", 0)),
}
_RUNNERS = {"uv": "run", "poetry": "run", "pipenv": "run", "pipx": "run", "bundle": "exec", "pnpm": "exec"}
# Their first operand is a pattern or a script, unless a flag gives it.
_SCRIPTED = {
    **dict.fromkeys(("grep", "egrep", "fgrep"), "-e -f -A -B -C -m --regexp --file --include --exclude --exclude-dir"),
    "rg": "-e -f -A -B -C -m -g -t -T --regexp --file --glob --type",
    "sed": "-e -f --expression --file",
    "awk": "-f -F -v",
    "jq": "-f",
}
_VIEWERS = (
    *("cat", "tac", "less", "more", "head", "tail", "bat", "nl", "sort", "uniq", "cut", "diff", "strings"),
    *("base64", "xxd", "od", "hexdump", "source", "."),
)
_COPIERS = ("cp", "mv", "install", "rsync", "scp", "ln")
_REMOVERS = ("rm", "unlink", "shred", "trash", "rimraf")
READERS = frozenset((*_SCRIPTED, *_VIEWERS, *_COPIERS, "dd"))
DELETERS = frozenset((*_REMOVERS, "find"))
WRITERS = frozenset((*DELETERS, *_COPIERS, "tee", "sponge", "truncate", "touch", "sed", "perl", "dd", *DOWNLOADERS))
_CURL_VALUED = (
    "-o -H -d -X -u -A -e -F -T -b -c -m -w -x --output --header --data --data-raw --data-binary --json --request "
    "--user --user-agent --referer --form --cookie --max-time --retry --write-out --proxy"
)
_WGET_VALUED = "-O -o -P -U -t -T --output-document --header --user-agent"
_FIND_UNSELECTIVE = ("-delete", "-depth", "-xdev", "-mindepth", "-maxdepth", "-type", "-print", "-print0")
_FIND_RUNS = ("-exec", "-execdir", "-ok", "-okdir")


def unwrap(name: str, words: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """A wrapper's own flags and the command that it runs, which is empty if this is no wrapper."""
    if words and _RUNNERS.get(name) == words[0]:
        return split(words[1:], "--with --project --directory -p --python --extra --group --spec", stop=True)
    if name not in _WRAPPERS:
        return {}, []
    valued, skipped = _WRAPPERS[name]
    flags, rest = split(words, valued, stop=True)
    if name == "command" and has(flags, "-v -V"):
        return flags, []
    start = next((at for at in range(skipped, len(rest)) if not is_assignment(rest[at]) and rest[at] != "-"), len(rest))
    return flags, rest[start:]


def shell_script(words: Sequence[str], stdin: str) -> tuple[str, list[str]]:
    """What a shell runs, and its `$0`, `$1` and so on. For a script in a file, that is the file's name."""
    flags, rest = split([f"-{word[1:]}" if word[:1] == "+" else word for word in words], "-o -O --rcfile", stop=True)
    if has(flags, "-n --version --help"):
        return "", []
    if "-c" in flags:
        return "".join(rest[:1]), rest[1:]
    return (stdin, []) if "-s" in flags or not rest or rest[0] in ("-", "/dev/stdin") else ("", rest)


def find_parts(words: Sequence[str]) -> tuple[list[str], bool, list[list[str]]]:
    """Where `find` starts, whether it takes all that is there, and the commands that it runs."""
    words = [word for word in words if word not in ("-H", "-L", "-P")]
    count = next((at for at, word in enumerate(words) if is_flag(word) or word in ("(", "!")), len(words))
    takes_all, commands, rest = True, [], iter(words[count:])
    for word in rest:
        if word in _FIND_RUNS:
            commands.append(list(_until_end_of_exec(rest)))
        elif word == "l" or (is_flag(word) and word not in _FIND_UNSELECTIVE):  # `-type l` selects, `-type f` hardly
            takes_all = False
    return list(words[:count]) or ["."], takes_all and "d" not in words[count:], commands


def _until_end_of_exec(words: Iterator[str]) -> Iterator[str]:
    for word in words:
        if word in (";", "+"):
            return
        yield word


def urls(name: str, words: Sequence[str]) -> list[str]:
    flags, operands = split(words, _CURL_VALUED if name == "curl" else _WGET_VALUED)
    return [word for word in (*operands, flags.get("--url", "")) if "." in word or ":" in word or "localhost" in word]


def file_uses(name: str, words: Sequence[str], folder: str) -> list[tuple[str, str]]:
    """Each file among the arguments, after what is done to it: read, append, replace, move, remove or remove-all."""
    if name == "git":
        inside, subcommand, rest = git_parts(words)
        flags, operands = split(rest)
        if subcommand not in ("rm", "mv") or has(flags, "--cached -n --dry-run"):
            return []
        return [(use, os.path.join(inside, path)) for use, path in file_uses(subcommand, rest, folder)]
    if name in _REMOVERS:
        flags, operands = split(words)
        is_deep = name in ("trash", "rimraf") or has(flags, "-r -R --recursive")
        return [] if "--help" in flags else [("remove-all" if is_deep else "remove", path) for path in operands]
    if name == "find":
        roots, takes_all, commands = find_parts(words)
        deletes = "-delete" in words or any(command[:1] == ["rm"] for command in commands)
        return [("remove-all", root) for root in roots if takes_all and deletes]
    if name in _COPIERS:
        return _copies(name, words, folder)
    if name in _SCRIPTED or name == "perl":
        flags, operands = split(words, _SCRIPTED.get(name, "-e -E"))
        in_place = name in ("sed", "perl") and has(flags, "-i --in-place")
        operands = operands if has(flags, "-e -E" if name == "perl" else "-e -f --regexp --file") else operands[1:]
        return [(use, path) for path in operands for use in ("read", "replace")[: 1 + in_place]]
    if name in DOWNLOADERS:
        flags, _ = split(words, _CURL_VALUED if name == "curl" else _WGET_VALUED)
        return [("replace", value_of(flags, "-o --output" if name == "curl" else "-O --output-document") or "")]
    if name == "dd":
        return [("read" if word[0] == "i" else "replace", word[3:]) for word in words if word[:3] in ("if=", "of=")]
    if name in ("tee", "sponge", "truncate", "touch"):
        flags, operands = split(words, "-s -r --size --reference")
        return [("append" if name == "touch" or has(flags, "-a --append") else "replace", path) for path in operands]
    return [("read", path) for path in split(words)[1]] if name in _VIEWERS else []


def _copies(name: str, words: Sequence[str], folder: str) -> list[tuple[str, str]]:
    flags, sources = split(words, "-e --exclude --include" if name == "rsync" else "-t --target-directory")
    target = value_of(flags, "-t --target-directory") or (sources.pop() if len(sources) > 1 else "")
    uses = [("move" if name == "mv" else "read", source) for source in sources if name != "ln"]
    if os.path.isdir(os.path.join(folder, target)):
        return uses + [("replace", os.path.join(target, os.path.basename(source.rstrip("/")))) for source in sources]
    return [*uses, ("replace", target)]
