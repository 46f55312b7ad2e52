"""A script that outlives `mb` by a moment, to end a process group even if `mb` is killed outright."""

import os
import signal
import sys
import time


def main() -> None:
    sys.stdin.read()  # returns once `mb` is gone, since that closes the pipe
    for ending in (signal.SIGTERM, signal.SIGKILL):
        os.killpg(int(sys.argv[1]), ending)
        time.sleep(0.3)


if __name__ == "__main__":
    main()
