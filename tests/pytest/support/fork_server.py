"""A Python that imports the package once, and then forks a child for each hook or `mb` command that it is sent.

It runs no hook or command itself, so every child starts from the same state. `forks.py` is its client.
"""

import atexit
import contextlib
import gc
import importlib
import json
import os
import runpy
import socket
import sys
import threading
import time
from pathlib import Path

REPO = Path(__file__).resolve().parents[3]


def import_package(left_out):
    """Import every module of the package, except those that need one of the libraries that are left out."""
    sys.modules.update(dict.fromkeys(left_out))  # None makes an import fail
    for path in sorted((REPO / "memory_bank").rglob("*.py")):
        if path.stem != "__main__":
            with contextlib.suppress(Exception):  # a child that needs this module imports it, or fails, by itself
                importlib.import_module(
                    ".".join(path.relative_to(REPO).with_suffix("").parts).removesuffix(".__init__")
                )
    for name in left_out:
        del sys.modules[name]
    gc.collect()
    gc.freeze()


def run_hook(python, script):
    """Run an entrypoint as `python -I -S script` does, with the package believing that it is the bundle's copy."""
    package = os.path.join(os.path.dirname(os.path.dirname(script)), "memory_bank")
    sys.modules["memory_bank.places"].PACKAGE = package
    sys.executable, sys.argv = python, [script]
    sys.path[:] = [path for path in sys.path if path != str(REPO) and "site-packages" not in path]
    with open(script, "rb") as source:
        exec(compile(source.read(), script, "exec"), {"__name__": "__main__", "__file__": script})


def run_mb(*arguments):
    sys.argv = ["-m", *arguments]
    runpy.run_module("memory_bank", run_name="__main__", alter_sys=True)


def run_request(request, streams):
    """Take on the request's streams, folder and environment, run its program, and return the exit code."""
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    try:
        os.chdir(request["cwd"])
        os.environ.clear()
        os.environ.update(request["env"])
        time.tzset()
        {"hook": run_hook, "mb": run_mb}[request["program"]](*request["arguments"])
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    except BaseException:
        sys.excepthook(*sys.exc_info())
        return 1
    return 0


def exit_quickly(code):
    """Do what Python does at exit, except for freeing every module."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


def serve(connection):
    """Answer each request with the child's exit code, until the client goes away."""
    with connection.makefile("rb") as requests:
        while streams := socket.recv_fds(connection, 1, 3)[1]:
            request = json.loads(requests.readline())
            child = os.fork()
            if not child:
                os.close(connection.detach())
                exit_quickly(run_request(request, streams))
            for descriptor in streams:
                os.close(descriptor)
            connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


if __name__ == "__main__":
    import_package(left_out=sys.argv[2:])
    serve(socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)
