"""A script that outlives `mb` by a moment, to end its children even if `mb` is killed outright.

It reads a process group a line, positive when it starts and negative when it has ended, until the pipe closes.
"""

import os
import signal
import sys
import time
from contextlib import suppress


def main() -> None:
    groups: set[int] = set()
    for group in map(int, sys.stdin):
        if group > 0:
            groups.add(group)
        else:
            groups.discard(-group)
    for ending, pause in ((signal.SIGTERM, 0.3), (signal.SIGKILL, 0.0)) if groups else ():
        for group in groups:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, ending)
        time.sleep(pause)


if __name__ == "__main__":
    main()
