"""A Python that imports the package once, and then runs each hook or `mb` command that it is sent.

Most run one after another in a worker, which is reset after each: a fork would cost more than they do. The rest run in
a fork of the worker. `forks.py` is the client.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import io
import json
import os
import re
import runpy
import socket
import subprocess
import sys
import tempfile
import threading
import time

from support.forks import REPO, TESTS, ask, request_for
from support.package_state import PackageState

# The package imports these only when it needs them, which most children do.
LAZY_LIBRARIES = ("encodings.utf_8_sig", "filelock", "tree_sitter", "tree_sitter_bash", "tree_sitter_python", "yaml")
COMMANDS_THAT_RUN_HOOKS = ("demo", "doctor", "hook")
COMMANDS_THAT_NEED_A_FORK = (*COMMANDS_THAT_RUN_HOOKS, "gate", "mcp")
exit_process = os._exit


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
    for name in LAZY_LIBRARIES:
        importlib.import_module(name)


def enter_bundle(bundle):
    """Have the package believe that it is the bundle's copy, in a Python that was started with `-I -S`."""
    sys.modules["memory_bank.places"].PACKAGE = os.path.join(bundle, "memory_bank")
    sys.executable = os.path.join(bundle, ".runtime", "python")
    sys.path[:] = [path for path in sys.path if path != str(REPO) and "site-packages" not in path]


def run_hook(script):
    enter_bundle(os.path.dirname(os.path.dirname(script)))
    sys.argv = [script]
    with open(script, "rb") as source:
        exec(compile(source.read(), script, "exec"), {"__name__": "__main__", "__file__": script})


def run_launcher(bundle, *arguments):
    enter_bundle(bundle)
    run_mb(*arguments)


def run_mb(*arguments):
    sys.argv = ["-m", *arguments]
    runpy.run_module("memory_bank", run_name="__main__", alter_sys=True)


def fork_hooks_too(streams):
    """Give this child a server of its own, from before it has any state, for the hooks and the `mb` that it starts."""
    ours, theirs = socket.socketpair()
    if not os.fork():
        for descriptor in (ours.detach(), *streams):
            os.close(descriptor)
        serve(theirs)
    theirs.close()
    subprocess.run = functools.partial(run_forked, subprocess.run, ours)


def run_forked(real_run, connection, command, **options):
    """Stand in for `subprocess.run`, which the package calls in text mode for a hook or for a bundle's `mb`."""
    cwd, env = str(options.get("cwd") or os.getcwd()), options.get("env") or {}
    request = request_for(command, cwd, env) or launcher_request_for(command, cwd, env)
    if not request:
        return real_run(command, **options)
    code, *outputs = ask(connection, request, options.get("input", "").encode(), options.get("timeout", 300))
    return subprocess.CompletedProcess(command, code, *(output.decode(errors="replace") for output in outputs))


def launcher_request_for(command, cwd, env):
    bundle = str(command[0]).removesuffix("/scripts/mb")
    if not os.path.exists(f"{bundle}/.runtime/python"):
        return None
    return {"program": "launcher", "arguments": [bundle, *command[1:]], "cwd": cwd, "env": env}


def open_streams():
    """Make `sys.stdin` and the like anew, as Python makes them for pipes, with nothing left in their buffers."""
    sys.stdin = io.TextIOWrapper(open(0, "rb", closefd=False), "utf-8", "surrogateescape", "\n")  # noqa: SIM115
    sys.stdout = io.TextIOWrapper(open(1, "wb", closefd=False), "utf-8", "surrogateescape", "\n")  # noqa: SIM115
    sys.stderr = io.TextIOWrapper(open(2, "wb", closefd=False), "utf-8", "backslashreplace", "\n", True)  # noqa: SIM115


def run_request(request, streams):
    """Take on the request's streams, folder and environment, run its program, and return the exit code."""
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    open_streams()
    try:
        os.chdir(request["cwd"])
        os.environ.clear()
        os.environ.update(request["env"])
        time.tzset()
        {"hook": run_hook, "launcher": run_launcher, "mb": run_mb}[request["program"]](*request["arguments"])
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
    exit_process(code)


def exit_code_of(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def run_in_fork(request, streams, connection):
    child = os.fork()
    if not child:
        os.close(connection.detach())
        if request["arguments"][0] in COMMANDS_THAT_RUN_HOOKS and not request.get("real_hooks"):
            fork_hooks_too(streams)
        exit_quickly(run_request(request, streams))
    for descriptor in streams:
        os.close(descriptor)
    return exit_code_of(child)


def run_in_worker(request, streams):
    """Run a request in this process and clean up after it. Exit with its code if it leaves a thread or an open file."""
    open_files = len(os.listdir("/dev/fd")) - len(streams)
    path, executable = list(sys.path), sys.executable
    os._exit = sys.exit  # a hook's last step
    code = run_request(request, streams)
    os._exit = exit_process
    sys.stdout.flush()
    sys.stderr.flush()
    sys.path[:], sys.executable, tempfile.tempdir = path, executable, None
    STATE.restore()
    gc.enable()
    gc.collect()  # closes the databases that a hook leaves open
    if threading.active_count() > 1 or len(os.listdir("/dev/fd")) != open_files:
        exit_quickly(code)
    os.chdir("/")
    with open(os.devnull, "r+b", 0) as nothing:
        for number in range(len(streams)):
            os.dup2(nothing.fileno(), number)
    return code


def work(connection):
    """Answer each request with its exit code, until the client goes away."""
    with connection.makefile("rb") as requests:
        while streams := socket.recv_fds(connection, 1, 3)[1]:
            request = json.loads(requests.readline())
            if any(word in COMMANDS_THAT_NEED_A_FORK for word in request["arguments"][:1]):
                code = run_in_fork(request, streams, connection)
            else:
                code = run_in_worker(request, streams)
            connection.sendall(b"%d\n" % code)


def serve(connection):
    """Keep a worker going. If a request ends it, answer with the worker's exit code and start another."""
    try:
        while worker := os.fork():
            connection.sendall(b"%d\n" % exit_code_of(worker))
        work(connection)
    except ConnectionError:  # the client has gone
        pass
    exit_process(0)


if __name__ == "__main__":
    sys.path.remove(str(TESTS))
    import_package(left_out=sys.argv[2:])
    re._MAXCACHE = 10_000  # the package has more patterns than Python would keep compiled
    os.fsync = lambda _: None  # no test cuts the power
    STATE = PackageState([module for name, module in sys.modules.items() if name.startswith("memory_bank")])
    gc.collect()
    gc.freeze()
    serve(socket.socket(fileno=int(sys.argv[1])))
