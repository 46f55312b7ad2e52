"""The programs that run another command, and where that command starts among their arguments."""

from typing import NamedTuple


class Wrapper(NamedTuple):
    """Each text lists flags, with blanks between them."""

    valued: str = ""  # take a value; those in `chdir` and `script` do too
    chdir: str = ""  # name the folder that the command runs in
    script: str = ""  # give the command as shell text
    idle: str = ""  # with one of these, nothing is run
    operands: int = 0  # its own, before the command: the 5 of `timeout 5 make`
    dashes: bool = False  # all before a `--` is its own, as in `mise exec node@22 -- make`
    joins: bool = False  # it joins the command's words, and gives them to a shell
    program: str = ""  # what it stands for, if its arguments do not name a program


def _each(names: str, wrapper: Wrapper) -> dict[str, Wrapper]:
    return dict.fromkeys((name.strip() for name in names.split(",")), wrapper)


_PLAIN = Wrapper()
_DASHES = Wrapper(dashes=True)
_UV = "--with --with-editable --with-requirements --from -p --python --index --index-url --env-file --config-file"

_SYSTEM = {
    "sudo": Wrapper("-u -g -h -p -C -R -T -U -r -t --user --group --host --prompt", chdir="-D --chdir"),
    "doas": Wrapper("-u -C"),
    "pkexec": Wrapper("--user"),
    "runuser": Wrapper("-u -g --user --group", script="-c --command"),
    "env": Wrapper("-u -P --unset", chdir="-C --chdir", script="-S --split-string"),
    "command": Wrapper(idle="-v -V"),
    "xargs": Wrapper("-I -J -n -P -L -d -E -s -a --max-args --max-procs --delimiter --arg-file"),
    "nice": Wrapper("-n --adjustment"),
    "ionice": Wrapper("-c -n --class --classdata"),
    "stdbuf": Wrapper("-i -o -e"),
    "exec": Wrapper("-a"),
    "flock": Wrapper("-w -E --timeout", operands=1),
    "watch": Wrapper("-n --interval", joins=True),
    "watchexec": Wrapper("-e -w -i -f --exts --watch --ignore --filter", joins=True),
    "caffeinate": Wrapper("-t -w"),
    "arch": Wrapper(),
    "xcrun": Wrapper("--sdk --toolchain", idle="-f --find"),
    "xvfb-run": Wrapper("-n -s -e -f --server-num --server-args"),
    "systemd-run": Wrapper("-u -p -E --unit --property --setenv", chdir="--working-directory"),
    "sshpass": Wrapper("-p -f -d -P"),
    **_each("time, gtime", Wrapper("-f -o --format --output")),
    **_each("timeout, gtimeout", Wrapper("-s -k --signal --kill-after", operands=1)),
    **_each("strace, ltrace", Wrapper("-o -e -p -s")),
    **_each("proxychains, proxychains4", Wrapper("-f")),
    **_each("taskset, chrt, gosu, su-exec, faketime", Wrapper(operands=1)),
    **_each("builtin, nohup, setsid, busybox, unbuffer, coproc, noglob, chronic, fakeroot, torsocks", _PLAIN),
}
_OUTPUT_FILTERS = {
    **_each("rtk, rtk proxy", _PLAIN),
    **_each("rtk err, rtk test, rtk summary", Wrapper(joins=True)),
    "rtk run": Wrapper(script="-c --command", joins=True),
    "rtk read": Wrapper("-l -m --level --max-lines --tail-lines", program="cat"),
}
_ENVIRONMENTS = {
    **_each("mise exec, mise x, rtx exec, rtx x", Wrapper(chdir="-C --cd", script="-c --command", dashes=True)),
    **_each("asdf exec, pyenv exec, rbenv exec, nodenv exec, goenv exec, jenv exec, plenv exec", _PLAIN),
    **_each("direnv exec, nvm exec, rustup run", Wrapper(operands=1)),
    **_each("conda run, mamba run, micromamba run", Wrapper("-n -p -r --name --prefix --root-prefix", chdir="--cwd")),
    **_each("proto exec, guix shell, flox activate", _DASHES),
    "fnm exec": Wrapper("--using"),
    "volta run": Wrapper("--node --npm --pnpm --yarn --env"),
    "opam exec": Wrapper("--switch"),
    "nix-shell": Wrapper(script="--run --command", dashes=True),
    "devbox run": Wrapper("-c -e --config --env --env-file"),
    "devenv shell": _PLAIN,
    "pkgx": _PLAIN,
    "cross-env": _PLAIN,
    "cross-env-shell": Wrapper(joins=True),
}
_PROJECT_RUNNERS = {
    "uv run": Wrapper(f"{_UV} --project --package --extra --group --only-group --no-group", chdir="--directory"),
    **_each("uvx, uv tool run", Wrapper(_UV, chdir="--directory")),
    "pipx run": Wrapper("--spec --python"),
    "poetry run": Wrapper("-P --project", chdir="-C --directory"),
    "pdm run": Wrapper("-p --project --venv"),
    "hatch run": Wrapper("-e --env"),
    "pixi run": Wrapper("-e --environment --manifest-path"),
    **_each("npx, npm exec, npm x", Wrapper("-p -w --package --workspace --prefix", script="-c --call")),
    **_each("pnpm exec, pnpm dlx, pnpx", Wrapper("-F --filter --package", chdir="-C --dir")),
    **_each("yarn exec, yarn dlx, bunx, bun x", Wrapper("-p --package", chdir="--cwd")),
    **_each("pipenv run, rye run, bundle exec, composer exec, cabal exec, stack exec, corepack", _PLAIN),
}
_SECRET_INJECTORS = {
    **_each("dotenv, dotenv run", Wrapper("-e -f -c -v --file")),
    "env-cmd": Wrapper("-f -e -r --file --environments --rc-file"),
    "op run": Wrapper("--env-file --account"),
    "doppler run": Wrapper("-p -c -t --project --config --token", script="--command", dashes=True),
    "infisical run": Wrapper("--env --path --projectId", script="-c --command", dashes=True),
    "aws-vault exec": Wrapper("-d -t --duration --mfa-token --region --backend", operands=1, dashes=True),
    "sops exec-env": Wrapper(operands=1, joins=True),
    "railway run": Wrapper("-s -e --service --environment"),
    "summon": Wrapper("-p -f -e -D --provider --environment --yaml"),
    **_each("envchain, envdir", Wrapper(operands=1)),
    **_each("dotenvx run, chamber exec, bws run, teller run, berglas exec, saml2aws exec", _DASHES),
    **_each("esc run, pulumi env run, fnox exec, secretspec run, varlock run, vercel env run", _DASHES),
}

# By the program's name, with its subcommands if it has any.
WRAPPERS = _SYSTEM | _OUTPUT_FILTERS | _ENVIRONMENTS | _PROJECT_RUNNERS | _SECRET_INJECTORS
# These take the command from the words after a flag, wherever that stands: `nix develop .#ci -c make`.
COMMAND_AFTER = {"nix": ("-c", "--command"), "rvm": ("do",)}
