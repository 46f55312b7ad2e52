"""A script that outlives `mb` by a moment, to end its children even if `mb` is killed outright.

It reads a process group a line, positive when it starts and negative when it has ended, until the pipe closes.
"""

import os
import signal
import sys
import time
from contextlib import suppress


def _signal_all(groups: set[int], ending: signal.Signals) -> None:
    for group in groups:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, ending)


def main() -> None:
    groups: set[int] = set()
    for line in sys.stdin:
        group = int(line)
        if group > 0:
            groups.add(group)
        else:
            groups.discard(-group)
    if groups:
        _signal_all(groups, signal.SIGTERM)
        time.sleep(0.3)
        _signal_all(groups, signal.SIGKILL)


if __name__ == "__main__":
    main()
