"""Real read-only and full file systems, which hold for root too."""

import shlex
import subprocess

import pytest

UNSHARE = ["unshare", "--map-root-user", "--mount"]


def _can_mount():
    try:
        return subprocess.run([*UNSHARE, "mount", "-t", "tmpfs", "none", "/mnt"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


needs_mounts = pytest.mark.skipif(not _can_mount(), reason="this system gives no private mount namespace")


def read_only(*folders):
    """A prefix for a command that is to see these folders read-only."""
    mounts = (
        f"mount --bind {path} {path} && mount -o remount,bind,ro {path}" for path in map(shlex.quote, map(str, folders))
    )
    return [*UNSHARE, "sh", "-c", f'{" && ".join(mounts)} && cd "$PWD" && exec "$@"', "sh"]


def full(folder):
    """A prefix for a command that is to see a copy of this folder on a disk with no space."""
    path = shlex.quote(str(folder))
    script = (
        f"mount -t tmpfs -o size=2m none /mnt && cp -a {path}/. /mnt && mount --bind /mnt {path} && "
        '{ cat /dev/zero > /mnt/filler 2>/dev/null; cd "$PWD" && exec "$@"; }'
    )
    return [*UNSHARE, "sh", "-c", script, "sh"]
