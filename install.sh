#!/bin/sh
# Installs Memory Bank into a private environment, puts mb in ~/.local/bin and runs `mb install`.
set -eu

fail() {
    printf 'install.sh: %s\n' "$1" >&2
    exit 1
}

demo=false
dry_run=false
for argument; do
    shift
    case $argument in
        -h | --help)
            echo 'Usage: ./install.sh [--demo] [--agent cursor|claude-code|codex|gemini|copilot]... [--project] [--guard] [--dry-run]'
            exit 0
            ;;
        --demo) demo=true && continue ;;
        --dry-run) dry_run=true ;;
    esac
    set -- "$@" "$argument"
done

source=$(CDPATH='' cd "$(dirname "$0")" && pwd)
environment=${XDG_DATA_HOME:-$HOME/.local/share}/memory-bank/venv
link=$HOME/.local/bin/mb
# With these, pip would take another environment's packages for ours.
unset PYTHONPATH PYTHONHOME
command -v git >/dev/null || fail 'git was not found; install it and run this again'

if $dry_run; then
    echo "Would install into $environment and link $link."
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    environment=$scratch/venv
    export PIP_NO_CACHE_DIR=1
fi

is_recent() {
    "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
}

# Our environment needs the Python that made it, and conda's environments come and go. Its base, with condabin, stays.
will_last() {
    "$1" -c 'import os, sys; names = os.listdir(sys.base_prefix); sys.exit("conda-meta" in names and "condabin" not in names)'
}

# Prints the Pythons to try, one a line. Those of an active conda or virtual environment come last.
list_pythons() (
    set -f
    IFS=:
    [ -z "${MB_PYTHON:-}" ] || printf '%s\n' "$MB_PYTHON"
    for name in python3 python3.14 python3.13 python3.12 python3.11 python; do
        for folder in $PATH; do
            case $folder in
                "${CONDA_PREFIX:-}/bin" | "${VIRTUAL_ENV:-}/bin") [ "$folder" = /bin ] || continue ;;
            esac
            printf '%s\n' "$folder/$name"
        done
    done
    printf '%s\n' "${CONDA_PYTHON_EXE:-}" python3
)

make_environment() {
    found=''
    while IFS= read -r python; do
        is_recent "$python" || continue
        [ "$python" = "${MB_PYTHON:-}" ] || will_last "$python" || continue
        found=$python
        "$python" -m venv --clear "$environment" >/dev/null 2>&1 </dev/null && return
    done <<END
$(list_pythons)
END
    [ -n "$found" ] || fail 'Python 3.11 or newer was not found outside a conda environment; install it, or name one that will stay in MB_PYTHON'
    fail "$found could not make an environment in $environment; on Debian or Ubuntu, install python3-venv"
}

install_package() {
    # pip always rebuilds a folder, so running this again upgrades even when the version is the same.
    log=$("$environment/bin/python" -m pip install --quiet --disable-pip-version-check "$source" 2>&1) ||
        fail "pip could not install the package:
$log"
}

can_import() {
    "$environment/bin/python" -I -c "import $1" 2>/dev/null
}

# After an upgrade of the Python under it, an environment still starts but finds none of its packages.
if ! is_recent "$environment/bin/python" || ! can_import pip; then
    make_environment
elif [ -z "${MB_PYTHON:-}" ] && ! will_last "$environment/bin/python"; then
    make_environment
fi

echo 'Installing Memory Bank and its dependencies...'
install_package
# pip takes a package for sound even if it was compiled for another Python.
if ! can_import 'click, pydantic_core, tree_sitter, tree_sitter_bash'; then
    echo 'The environment is damaged, so it is made anew...'
    make_environment
    install_package
fi

mb=$environment/bin/mb
"$mb" install "$@" || fail 'the hooks were not wired; fix what is named above, and run this again'
$dry_run && exit 0

if [ "$(readlink "$link" || true)" = "$mb" ]; then
    :
elif [ -e "$link" ] || [ -L "$link" ]; then
    echo "$link is another program, so it was left alone. Memory Bank's command is $mb"
else
    mkdir -p "$(dirname "$link")"
    ln -s "$mb" "$link"
fi
case :$PATH: in
    *":$HOME/.local/bin:"* | *":$HOME/.local/bin/:"*) ;;
    *) echo "$HOME/.local/bin is not on your PATH. Hooks work without it; to type mb, add it in your shell's profile." ;;
esac

if $demo; then
    "$mb" demo
fi
