"""Runs hooks and `mb` in `fork_server.py`, which saves starting Python and importing the package."""

import contextlib
import json
import os
import re
import select
import selectors
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

REPO = Path(__file__).resolve().parents[3]
TESTS = REPO / "tests" / "pytest"
MB = [sys.executable, "-P", "-m", "memory_bank"]
_EXIT_SECONDS = 2
_ANSWER_BYTES = 16  # an exit code, sent whole
_HOOK = re.compile(
    r"MB_AGENT=([\w-]+) '([^']+/\.runtime/python)' -I -S '([^']+/hooks/\w+\.py)'(?: 2>/dev/null \|\| echo '\{\}')?"
)
# Python reads these only while it starts.
_START_UP_VARIABLES = {"LANG": "C.UTF-8", "PYTHONPATH": str(REPO)}
_START_UP_PREFIXES = ("LANG", "LC_", "PYTHON", "LD_")


class Forks:
    """Two servers, each started when first needed: the protocol libraries take seconds to import and slow each fork."""

    def __init__(self, home):
        self._light = _Server(home, left_out=("acp", "mcp", "numpy", "starlette", "uvicorn"))
        self._heavy = _Server(home, left_out=("numpy",))

    def run(self, command, *, cwd, env, stdin, timeout, real_hooks):
        """Return the finished process with its output as bytes, or None if the command needs a real start."""
        request = request_for(command, cwd, env)
        if not request or (real_hooks and request["program"] == "hook"):
            return None
        request["real_hooks"] = real_hooks
        server = self._heavy if request["arguments"][:1] in (["run"], ["gate"], ["mcp"]) else self._light
        if server.is_busy:
            return None
        return subprocess.CompletedProcess(command, *server.run(request, stdin, timeout))

    @contextlib.contextmanager
    def relay(self, command, *, cwd, env):
        """Yield a command for an MCP client to start: a relay to a fork of this one, or else this one itself."""
        request = request_for(command, cwd, env)
        if not request or self._heavy.is_busy:
            yield command
            return
        with tempfile.TemporaryDirectory() as folder, self._heavy.on_named_pipes(request, folder):
            yield ["/bin/sh", "-c", 'exec 3<&0; cat <&3 >"$0/in" & exec cat "$0/out"', folder]

    def close(self):
        self._light.close()
        self._heavy.close()


class _Server:
    def __init__(self, home, *, left_out):
        self._home, self._left_out = home, left_out
        self._process = None
        self.is_busy = False

    def run(self, request, stdin, timeout):
        with self._in_use():
            return ask(self._connection, request, stdin, timeout)

    @contextlib.contextmanager
    def on_named_pipes(self, request, folder):
        """Carry out the request once a program opens the folder's `in` and `out`, and wait for the child to exit."""

        def send():
            with open(f"{folder}/in", "rb", 0) as their_in, open(f"{folder}/out", "wb", 0) as their_out:
                _send(self._connection, request, [their_in.fileno(), their_out.fileno(), 2])

        os.mkfifo(f"{folder}/in")
        os.mkfifo(f"{folder}/out")
        with self._in_use():
            threading.Thread(target=send, daemon=True).start()  # opening a named pipe waits for its other end
            yield
            if select.select([self._connection], [], [], _EXIT_SECONDS)[0]:
                self._connection.recv(_ANSWER_BYTES)
            else:  # a client kills a server that outlives its input, but this client could kill only the relay
                self._kill()

    @contextlib.contextmanager
    def _in_use(self):
        if not self._process:
            self._start()
        self.is_busy = True
        try:
            yield
        except BaseException:  # after a timeout or an interrupt, the next answer would be this request's
            self._kill()
            raise
        finally:
            self.is_busy = False

    def close(self):
        if self._process:
            self._connection.close()
            self._process.communicate()
            self._process = None

    def _kill(self):
        os.killpg(self._process.pid, signal.SIGKILL)
        self.close()

    def _start(self):
        self._connection, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "support.fork_server", str(theirs.fileno()), *self._left_out],
                cwd=self._home,
                env=_START_UP_VARIABLES | {"HOME": str(self._home), "PYTHONPATH": f"{REPO}:{TESTS}"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )


def ask(connection, request, stdin, timeout):
    """Return the exit code, the output and the errors of a child that carries out the request."""
    with contextlib.ExitStack() as stack:
        (their_in, our_in), (our_out, their_out), (our_err, their_err) = (_pipe(stack) for _ in range(3))
        with their_in, their_out, their_err:
            _send(connection, request, [end.fileno() for end in (their_in, their_out, their_err)])
        output, errors = _communicate(our_in, stdin, (our_out, our_err), timeout)
        return int(connection.recv(_ANSWER_BYTES)), output, errors


def _send(connection, request, streams):
    socket.send_fds(connection, [b"."], streams)
    connection.sendall(json.dumps(request).encode() + b"\n")


def request_for(command, cwd, env):
    """Return what to ask of the server, or None if a fork would not behave as the real command does."""
    if threading.current_thread() is not threading.main_thread():  # a race
        return None
    if {name: value for name, value in env.items() if name.startswith(_START_UP_PREFIXES)} != _START_UP_VARIABLES:
        return None
    env = {name: os.fspath(value) for name, value in env.items()}
    if command[: len(MB)] == MB:
        return {"program": "mb", "arguments": command[len(MB) :], "cwd": str(cwd), "env": env}
    if command[:-1] not in (["sh", "-c"], ["/bin/sh", "-c"]) or not (hook := _HOOK.fullmatch(command[-1])):
        return None
    agent, python, script = hook.groups()
    if not (os.path.exists(python) and os.path.exists(script)):
        return None
    env |= {"MB_AGENT": agent, "PWD": str(cwd)}
    return {"program": "hook", "arguments": [script], "cwd": str(cwd), "env": env}


def _pipe(stack):
    reading, writing = os.pipe()
    return stack.enter_context(open(reading, "rb", 0)), stack.enter_context(open(writing, "wb", 0))


def _communicate(stdin, data, outputs, timeout):
    """Write the data and read each output to its end, as `Popen.communicate` does."""
    deadline = time.monotonic() + timeout
    unsent = memoryview(data)
    received = {output: bytearray() for output in outputs}
    with selectors.DefaultSelector() as selector:
        selector.register(stdin, selectors.EVENT_WRITE)
        for output in outputs:
            selector.register(output, selectors.EVENT_READ)
        while selector.get_map():
            ready = selector.select(deadline - time.monotonic())
            if not ready:
                raise subprocess.TimeoutExpired("a forked command", timeout, *map(bytes, received.values()))
            for key, _ in ready:
                if key.fileobj is stdin:
                    unsent = _write_some(stdin, unsent)
                    is_finished = not unsent
                else:
                    chunk = key.fileobj.read(65536)
                    received[key.fileobj] += chunk
                    is_finished = not chunk
                if is_finished:
                    selector.unregister(key.fileobj)
                    key.fileobj.close()
    return map(bytes, received.values())


def _write_some(pipe, data):
    """Write as much as cannot block, and return the rest."""
    try:
        return data[pipe.write(data[: select.PIPE_BUF]) :]
    except BrokenPipeError:
        return b""
