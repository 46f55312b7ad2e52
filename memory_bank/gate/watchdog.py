"""A script: become the upstream's command, leaving a watcher that ends its process group when the gate is gone."""

import os
import signal
import sys
import time


def main() -> None:
    gate = os.getppid()
    upstream = os.getpid()
    is_parent = os.fork() != 0
    if is_parent:
        os.execvp(sys.argv[1], sys.argv[1:])
    _watch(gate, upstream)


def _watch(gate: int, upstream: int) -> None:
    os.closerange(0, 3)  # or the gate would not see the upstream's pipes close
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the watcher is in the group too, and must live to send SIGKILL
    while os.getppid() == upstream and _is_running(gate):
        time.sleep(0.2)
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        os.killpg(upstream, signal_number)
        time.sleep(0.5)


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError:
        return False
    return True


if __name__ == "__main__":
    main()
