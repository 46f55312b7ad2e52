"""Programs that run other code: `sudo` and its like, shells, `find` and interpreters."""

import re
from collections.abc import Sequence
from itertools import dropwhile, pairwise, takewhile
from typing import NamedTuple

from memory_bank.guard.programs import (
    DOWNLOAD,
    STREAM,
    Flags,
    first,
    flag_value,
    has_flag,
    is_assignment,
    is_flag,
    split_flags,
)


class Wrapper(NamedTuple):
    """Says where the command starts among a wrapper's arguments. Each text lists flags, with blanks between them."""

    valued: str = ""  # take a value; those in `chdir` and `script` do too
    chdir: str = ""  # name the folder that the command runs in
    script: str = ""  # give the command as shell text
    runs_nothing: str = ""  # with one of these, nothing is run
    operands: int = 0  # its own, before the command: the 5 of `timeout 5 make`
    ends_at_dashes: bool = False  # all before a `--` is its own, as in `mise exec node@22 -- make`
    joins_words: bool = False  # it joins the command's words, and gives them to a shell
    program: str = ""  # what it stands for, if its arguments do not name a program


def _for_names(names: str, wrapper: Wrapper) -> dict[str, Wrapper]:
    return dict.fromkeys((name.strip() for name in names.split(",")), wrapper)


_PLAIN = Wrapper()
_DASHES = Wrapper(ends_at_dashes=True)
_UV = "--with --with-editable --with-requirements --from -p --python --index --index-url --env-file --config-file"

_SYSTEM = {
    "sudo": Wrapper("-u -g -h -p -C -R -T -U -r -t --user --group --host --prompt", chdir="-D --chdir"),
    "doas": Wrapper("-u -C"),
    "pkexec": Wrapper("--user"),
    "runuser": Wrapper("-u -g --user --group", script="-c --command"),
    "env": Wrapper("-u -P --unset", chdir="-C --chdir", script="-S --split-string"),
    "command": Wrapper(runs_nothing="-v -V"),
    "xargs": Wrapper("-I -J -n -P -L -d -E -s -a --max-args --max-procs --delimiter --arg-file"),
    "nice": Wrapper("-n --adjustment"),
    "ionice": Wrapper("-c -n --class --classdata"),
    "stdbuf": Wrapper("-i -o -e"),
    "exec": Wrapper("-a"),
    "flock": Wrapper("-w -E --timeout", operands=1),
    "watch": Wrapper("-n --interval", joins_words=True),
    "watchexec": Wrapper("-e -w -i -f --exts --watch --ignore --filter", joins_words=True),
    "caffeinate": Wrapper("-t -w"),
    "arch": Wrapper(),
    "xcrun": Wrapper("--sdk --toolchain", runs_nothing="-f --find"),
    "xvfb-run": Wrapper("-n -s -e -f --server-num --server-args"),
    "systemd-run": Wrapper("-u -p -E --unit --property --setenv", chdir="--working-directory"),
    "sshpass": Wrapper("-p -f -d -P"),
    **_for_names("time, gtime", Wrapper("-f -o --format --output")),
    **_for_names("timeout, gtimeout", Wrapper("-s -k --signal --kill-after", operands=1)),
    **_for_names("strace, ltrace", Wrapper("-o -e -p -s")),
    **_for_names("proxychains, proxychains4", Wrapper("-f")),
    **_for_names("taskset, chrt, gosu, su-exec, faketime", Wrapper(operands=1)),
    **_for_names("builtin, nohup, setsid, busybox, unbuffer, coproc, noglob, chronic, fakeroot, torsocks", _PLAIN),
}
_OUTPUT_FILTERS = {
    **_for_names("rtk, rtk proxy", _PLAIN),
    **_for_names("rtk err, rtk test, rtk summary", Wrapper(joins_words=True)),
    "rtk run": Wrapper(script="-c --command", joins_words=True),
    "rtk read": Wrapper("-l -m --level --max-lines --tail-lines", program="cat"),
}
_ENVIRONMENTS = {
    **_for_names(
        "mise exec, mise x, rtx exec, rtx x", Wrapper(chdir="-C --cd", script="-c --command", ends_at_dashes=True)
    ),
    **_for_names("asdf exec, pyenv exec, rbenv exec, nodenv exec, goenv exec, jenv exec, plenv exec", _PLAIN),
    **_for_names("direnv exec, nvm exec, rustup run", Wrapper(operands=1)),
    **_for_names(
        "conda run, mamba run, micromamba run", Wrapper("-n -p -r --name --prefix --root-prefix", chdir="--cwd")
    ),
    **_for_names("proto exec, guix shell, flox activate", _DASHES),
    "fnm exec": Wrapper("--using"),
    "volta run": Wrapper("--node --npm --pnpm --yarn --env"),
    "opam exec": Wrapper("--switch"),
    "nix-shell": Wrapper(script="--run --command", ends_at_dashes=True),
    "devbox run": Wrapper("-c -e --config --env --env-file"),
    "devenv shell": _PLAIN,
    "pkgx": _PLAIN,
    "cross-env": _PLAIN,
    "cross-env-shell": Wrapper(joins_words=True),
}
_PROJECT_RUNNERS = {
    "uv run": Wrapper(f"{_UV} --project --package --extra --group --only-group --no-group", chdir="--directory"),
    **_for_names("uvx, uv tool run", Wrapper(_UV, chdir="--directory")),
    "pipx run": Wrapper("--spec --python"),
    "poetry run": Wrapper("-P --project", chdir="-C --directory"),
    "pdm run": Wrapper("-p --project --venv"),
    "hatch run": Wrapper("-e --env"),
    "pixi run": Wrapper("-e --environment --manifest-path"),
    **_for_names("npx, npm exec, npm x", Wrapper("-p -w --package --workspace --prefix", script="-c --call")),
    **_for_names("pnpm exec, pnpm dlx, pnpx", Wrapper("-F --filter --package", chdir="-C --dir")),
    **_for_names("yarn exec, yarn dlx, bunx, bun x", Wrapper("-p --package", chdir="--cwd")),
    **_for_names("pipenv run, rye run, bundle exec, composer exec, cabal exec, stack exec, corepack", _PLAIN),
}
_SECRET_INJECTORS = {
    **_for_names("dotenv, dotenv run", Wrapper("-e -f -c -v --file")),
    "env-cmd": Wrapper("-f -e -r --file --environments --rc-file"),
    "op run": Wrapper("--env-file --account"),
    "doppler run": Wrapper("-p -c -t --project --config --token", script="--command", ends_at_dashes=True),
    "infisical run": Wrapper("--env --path --projectId", script="-c --command", ends_at_dashes=True),
    "aws-vault exec": Wrapper("-d -t --duration --mfa-token --region --backend", operands=1, ends_at_dashes=True),
    "sops exec-env": Wrapper(operands=1, joins_words=True),
    "railway run": Wrapper("-s -e --service --environment"),
    "summon": Wrapper("-p -f -e -D --provider --environment --yaml"),
    **_for_names("envchain, envdir", Wrapper(operands=1)),
    **_for_names("dotenvx run, chamber exec, bws run, teller run, berglas exec, saml2aws exec", _DASHES),
    **_for_names("esc run, pulumi env run, fnox exec, secretspec run, varlock run, vercel env run", _DASHES),
}

# By the program's name, with its subcommands if it has any.
WRAPPERS = _SYSTEM | _OUTPUT_FILTERS | _ENVIRONMENTS | _PROJECT_RUNNERS | _SECRET_INJECTORS
# These take the command from the words after a flag, wherever that stands: `nix develop .#ci -c make`.
COMMAND_AFTER = {"nix": ("-c", "--command"), "rvm": ("do",)}

_FIND_UNSELECTIVE = ("-delete", "-depth", "-xdev", "-mindepth", "-maxdepth", "-type", "-print", "-print0")
_FIND_BY_NAME = ("-name", "-iname", "-path", "-ipath")
_FIND_RUNS = ("-exec", "-execdir", "-ok", "-okdir")


class _Interpreter(NamedTuple):
    """Says how an interpreter is given its program. Each text lists flags, with blanks between them."""

    code: str = ""  # give the program's text
    valued: str = ""  # take some other value
    runs_nothing: str = ""  # the program comes from elsewhere, or is only checked


_NODE = _Interpreter("-e -p --eval --print", "-r --require --import --loader --input-type", "-c --check -v --test")
_PYTHON = _Interpreter("-c", "-m -W -X", "-m -V")
_POWERSHELL = _Interpreter("--c --command --f --file", "--executionpolicy")
_INTERPRETERS = {
    **dict.fromkeys(("python", "pypy", "py", "ipython"), _PYTHON),
    **dict.fromkeys(("node", "nodejs", "tsx", "ts-node", "zx"), _NODE),
    **dict.fromkeys(("deno", "bun"), _Interpreter("-e -p --eval --print", "--ext --config")),
    **dict.fromkeys(("ruby", "jruby", "irb"), _Interpreter("-e", "-r -I -C -E", "-c -v")),
    **dict.fromkeys(("lua", "luajit"), _Interpreter("-e", "-l", "-v")),
    **dict.fromkeys(("r", "rscript", "osascript", "swift", "groovy", "guile", "racket"), _Interpreter("-e", "-l")),
    **dict.fromkeys(("pwsh", "powershell"), _POWERSHELL),
    **dict.fromkeys(("tclsh", "nu", "elvish", "xonsh"), _Interpreter("-c")),
    "perl": _Interpreter("-e -E", "-I -M -m -F", "-c -v -V"),
    "php": _Interpreter("-r -R", "-d -c -f -F", "-l -v -f -F"),
    "julia": _Interpreter("-e -E --eval --print", "-t --threads", "-v"),
}
_STDIN_NAMES = ("-", "/dev/stdin", "/dev/fd/0")
_EVALUATES_STDIN = r"""
    (?<! [.\w] ) (?: exec | eval ) [\s(]*+                          # exec(
    (?: sys\.stdin | \$stdin | STDIN | ARGF | open\(0\)             # sys.stdin.read())
      | (?: require\( [\w:'"]++ \) | fs ) \.readFileSync\( (?: 0 | ./dev/stdin )
    )
"""


class Wrapped(NamedTuple):
    """What a wrapper runs: `words`, or `script` if a shell reads it first."""

    flags: Flags  # the wrapper's own
    words: list[str]
    script: str = ""
    folder: str = ""


class Find(NamedTuple):
    roots: list[str]
    takes_all: bool  # no test narrows it down
    commands: list[list[str]]
    is_shallow: bool  # it reaches the files in its roots, and nothing in their folders


def unwrap(name: str, words: Sequence[str]) -> Wrapped:
    """Return what a wrapper such as `sudo` runs, which is nothing if the program is no wrapper."""
    if name in COMMAND_AFTER:
        return Wrapped({}, list(dropwhile(lambda word: word not in COMMAND_AFTER[name], words))[1:])
    for key in sorted((key for key in WRAPPERS if key.partition(" ")[0] == name), key=len, reverse=True):
        rest = _without_subcommands(key.split()[1:], words, WRAPPERS[key])
        if rest is not None:
            return _read_wrapper(name, WRAPPERS[key], rest)
    return Wrapped({}, [])


def _valued_flags(wrapper: Wrapper) -> str:
    return f"{wrapper.valued} {wrapper.chdir} {wrapper.script}"


def _without_subcommands(subcommands: list[str], words: Sequence[str], wrapper: Wrapper) -> list[str] | None:
    """Return the words without the wrapper's subcommands, or None if those are not there.

    Flags may stand before them: `pnpm -C web exec`.
    """
    if not subcommands:
        return list(words)
    _, operands = split_flags(words, _valued_flags(wrapper), stop=True)
    if operands[: len(subcommands)] != subcommands:
        return None
    return [*words[: len(words) - len(operands)], *operands[len(subcommands) :]]


def _read_wrapper(name: str, wrapper: Wrapper, words: list[str]) -> Wrapped:
    flags, command = _split_own_flags(wrapper, words)
    if has_flag(flags, f"{wrapper.runs_nothing} --help"):
        return Wrapped(flags, [])
    if name == "uv" and first(command) == "-":  # a script on stdin
        command = ["python", *command]
    if wrapper.program:
        command = [wrapper.program, *command]
    command = list(dropwhile(_sets_environment, command))

    folder = flag_value(flags, wrapper.chdir) or ""
    script = flag_value(flags, wrapper.script)
    if script:
        return Wrapped(flags, [], " ".join([script, *command]), folder)
    if wrapper.joins_words and not has_flag(flags, "-x --exec"):
        return Wrapped(flags, [], " ".join(command), folder)
    return Wrapped(flags, command, "", folder)


def _split_own_flags(wrapper: Wrapper, words: list[str]) -> tuple[Flags, list[str]]:
    if wrapper.ends_at_dashes and "--" in words:
        end = words.index("--")
        flags, _ = split_flags(words[:end], _valued_flags(wrapper))
        return flags, words[end + 1 :]

    flags, command = split_flags(words, _valued_flags(wrapper), stop=True)
    command = command[wrapper.operands :]
    if wrapper.operands and first(command) == "--":
        return flags, command[1:]
    if wrapper.ends_at_dashes and wrapper.script:  # `mise exec node@22 -c 'make'`
        all_flags, _ = split_flags(words, _valued_flags(wrapper))
        if has_flag(all_flags, wrapper.script):
            return all_flags, []
    return flags, command


def _sets_environment(word: str) -> bool:
    return word == "-" or is_assignment(word)


def shell_script(words: Sequence[str], stdin: str) -> tuple[str, list[str]]:
    """Return the text that a shell runs, and its `$0`, `$1` and so on. A script in a file has no text, and is `$0`."""
    flags, rest = split_flags([_plus_as_dash(word) for word in words], "-o -O --rcfile", stop=True)
    if has_flag(flags, "-n --version --help"):
        return "", []
    if "-c" in flags:
        return first(rest), rest[1:]
    if "-s" in flags or not rest or rest[0] in ("-", "/dev/stdin"):
        return stdin, []
    return "", rest


def _plus_as_dash(word: str) -> str:
    """Return `-x` for `+x`, which to a shell is a flag too."""
    if word.startswith("+"):
        return "-" + word[1:]
    return word


def parse_find(words: Sequence[str]) -> Find:
    words = [word for word in words if word not in ("-H", "-L", "-P")]
    roots = list(takewhile(_is_find_root, words))
    expression = words[len(roots) :]

    takes_all = True
    commands = []
    rest = iter(expression)
    for word in rest:
        if word in _FIND_RUNS:
            commands.append(list(takewhile(lambda each: each not in (";", "+"), rest)))
        elif word in _FIND_BY_NAME:
            takes_all &= next(rest, "") == "*"
        elif word in ("d", "l", "!") or (is_flag(word) and word not in _FIND_UNSELECTIVE):  # `-type f` hardly selects
            takes_all = False

    values = dict(pairwise(expression))
    leaves_folders = values.get("-type") == "f" or "-delete" in expression  # -delete takes only empty ones
    return Find(roots or ["."], takes_all, commands, values.get("-maxdepth") == "1" and leaves_folders)


def _is_find_root(word: str) -> bool:
    return not is_flag(word) and word not in ("(", "!")


def interprets_download(name: str, words: Sequence[str], stdin: str) -> bool:
    """Return True if an interpreter such as `node` would run a download.

    A download that is only a part of the program's text is taken for data, as in `json.loads('$(curl …)')`.
    """
    name = name.rstrip("0123456789.")  # python3.12
    if name not in _INTERPRETERS:
        return False
    return _program_text(name, words, stdin).strip() == DOWNLOAD


def _program_text(name: str, words: Sequence[str], stdin: str) -> str:
    """Return the text of the program that an interpreter would run, or "" if that is in a file."""
    interpreter = _INTERPRETERS[name]
    words = _as_getopt(name, words)
    flags, operands = split_flags(words, f"{interpreter.code} {interpreter.valued}", stop=True)
    if has_flag(flags, f"{interpreter.runs_nothing} -h --help --version"):
        return ""

    code = flag_value(flags, interpreter.code)
    if code and code not in _STDIN_NAMES:
        return stdin if re.search(_EVALUATES_STDIN, code, re.VERBOSE) else code
    script = first(operands, "-")
    if script in _STDIN_NAMES:
        return stdin
    if script.startswith(STREAM):
        return script.removeprefix(STREAM)
    return ""


def _as_getopt(name: str, words: Sequence[str]) -> Sequence[str]:
    """Return the arguments of those that are called in a way of their own, as the others would take them."""
    if name in ("deno", "bun") and first(words) == "run":
        return words[1:]
    if name == "deno" and first(words) == "eval":
        return ["-e", *words[1:]]
    if name == "php" and "--" in words:  # what follows is the program's, and names no script
        return words[: words.index("--")]
    if name in ("pwsh", "powershell"):  # its flags are words after one dash
        return [re.sub(r"^-(?=\w)", "--", word.lower()) for word in words]
    return words
