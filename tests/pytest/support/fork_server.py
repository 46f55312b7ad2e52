"""A Python that imports the package once, and then forks a child for each hook or `mb` command that it is sent.

It runs no hook or command itself, so every child starts from the same state. `forks.py` is its client.
"""

import atexit
import contextlib
import functools
import gc
import importlib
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

# The package imports these only when it needs them, which most children do.
LAZY_LIBRARIES = ("encodings.utf_8_sig", "filelock", "tree_sitter", "tree_sitter_bash", "tree_sitter_python", "yaml")
COMMANDS_THAT_RUN_HOOKS = ("demo", "doctor", "hook")


class SharedPatterns:
    """Compiles in the server each regular expression that two children have compiled, so that no later one must."""

    def __init__(self):
        self._log = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        tempfile.tempdir = None  # each child has a TMPDIR of its own
        self._read_bytes = 0
        self._seen = set()
        self._real_compile = re._compiler.compile
        self._compiled = {}
        re._compiler.compile = self._compile

    def _compile(self, pattern, flags=0):
        if not isinstance(pattern, str):
            return self._real_compile(pattern, flags)
        if (pattern, flags) in self._compiled:
            return self._compiled[pattern, flags]
        compiled = self._real_compile(pattern, flags)
        with contextlib.suppress(OSError):  # as on a full disk
            self._log.write(json.dumps([pattern, flags]).encode() + b"\n")
        return compiled

    def learn(self):
        unread = os.pread(self._log.fileno(), os.fstat(self._log.fileno()).st_size - self._read_bytes, self._read_bytes)
        for line in unread.split(b"\n")[:-1]:
            self._read_bytes += len(line) + 1
            key = tuple(json.loads(line))
            if key in self._seen and key not in self._compiled:
                self._compiled[key] = self._real_compile(*key)
            self._seen.add(key)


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
    gc.collect()
    gc.freeze()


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


def fork_hooks_too(streams, patterns):
    """Give this child a server of its own, from before it has any state, for the hooks and the `mb` that it starts."""
    ours, theirs = socket.socketpair()
    if not os.fork():
        for descriptor in (ours.detach(), *streams):
            os.close(descriptor)
        serve(theirs, patterns)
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
    os._exit(code)


def serve(connection, patterns):
    """Answer each request with the child's exit code, and exit when the client goes away."""
    with connection.makefile("rb") as requests:
        while streams := socket.recv_fds(connection, 1, 3)[1]:
            request = json.loads(requests.readline())
            child = os.fork()
            if not child:
                os.close(connection.detach())
                if any(word in COMMANDS_THAT_RUN_HOOKS for word in request["arguments"][:1]):
                    fork_hooks_too(streams, patterns)
                exit_quickly(run_request(request, streams))
            for descriptor in streams:
                os.close(descriptor)
            connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
            patterns.learn()
    os._exit(0)


if __name__ == "__main__":
    sys.path.remove(str(TESTS))
    import_package(left_out=sys.argv[2:])
    serve(socket.socket(fileno=int(sys.argv[1])), SharedPatterns())
