"""A script: become the upstream's command, leaving a watcher that ends its process group when the gate is gone."""

import os
import signal
import sys
import time


def main() -> None:
    gate, upstream = os.getppid(), os.getpid()
    if os.fork():
        os.execvp(sys.argv[1], sys.argv[1:])
    os.closerange(0, 3)  # or the gate would not see the upstream's pipes close
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    while os.getppid() == upstream and _is_running(gate):
        time.sleep(0.2)
    for ending in (signal.SIGTERM, signal.SIGKILL):
        os.killpg(upstream, ending)
        time.sleep(0.5)


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError:
        return False
    return True


if __name__ == "__main__":
    main()
