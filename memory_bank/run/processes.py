"""Child processes that never outlive us: each has a process group, which is ended whole."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple, ParamSpec, TypeVar

from memory_bank.run import reaper

P = ParamSpec("P")
T = TypeVar("T")
_KEPT_BYTES = 64 * 1024
_GRACE_SECONDS = 2
# Set when we are called from a git hook; they would aim a worktree's commands at the user's checkout.
_GIT_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class Result(NamedTuple):
    command: str
    code: int | None  # None after a timeout
    output: str

    @property
    def passed(self) -> bool:
        return self.code == 0

    @property
    def verdict(self) -> str:
        if self.code is None:
            return "timed out"
        if self.passed:
            return "passed"
        return f"failed (exit {self.code})"


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _GIT_VARIABLES}


def worktree_variables(checkout: str, worktree: str) -> dict[str, str]:
    """Return the variables that make Python import the worktree's code in place of the checkout's."""
    startup = os.path.join(os.path.dirname(__file__), "startup")
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, [startup, os.environ.get("PYTHONPATH")])),
        "MB_RUN_CHECKOUT": os.path.realpath(checkout),
        "MB_RUN_WORKTREE": os.path.realpath(worktree),
    }


class Tail:
    """Drains a stream and keeps its end."""

    def __init__(self, stream: asyncio.StreamReader | None) -> None:
        assert stream
        self._data = b""
        self._is_cut = False
        self._reading = asyncio.create_task(self._read(stream))

    async def _read(self, stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(_KEPT_BYTES):
            self._data += chunk
            if len(self._data) > _KEPT_BYTES:
                self._data = self._data[-_KEPT_BYTES:]
                self._is_cut = True

    async def text(self) -> str:
        """Call it once the process has ended."""
        await asyncio.wait([self._reading], timeout=1)
        self._reading.cancel()
        data = self._data
        if self._is_cut:
            data = data.partition(b"\n")[2]  # half a line may be half a secret, which redaction would not know
        return data.decode(errors="replace")


async def to_thread(work: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
    """A thread cannot be cancelled, so a cancellation waits for it: cleaning up must not race with it."""
    task = asyncio.create_task(asyncio.to_thread(work, *arguments, **options))
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise


async def exited(process: asyncio.subprocess.Process) -> int:
    """`Process.wait` also waits for the pipes, which a child left in the background keeps open."""
    while process.returncode is None:
        await asyncio.sleep(0.02)
    return process.returncode


class Children:
    """Starts processes, and tells the reaper of each, so that they end even if we are killed."""

    def __init__(self) -> None:
        self._reaper: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> "Children":
        if os.name == "posix":
            self._reaper = subprocess.Popen(
                [sys.executable, "-I", "-S", reaper.__file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                start_new_session=True,
            )
        return self

    def __exit__(self, *_: object) -> None:
        if self._reaper:
            self._reaper.communicate()

    def _tell(self, group: int) -> None:
        if self._reaper and self._reaper.stdin:
            with suppress(BrokenPipeError):
                self._reaper.stdin.write(f"{group}\n".encode())

    @asynccontextmanager
    async def spawn(
        self, command: Sequence[str] | str, cwd: str, *, env: Mapping[str, str] | None = None
    ) -> AsyncIterator[asyncio.subprocess.Process]:
        """A string runs in the shell, with no input and one stream of output; a list gets three pipes."""
        options: dict[str, Any] = {"cwd": cwd, "env": environment() | dict(env or {}), "start_new_session": True}
        pipe = subprocess.PIPE
        if isinstance(command, str):
            process = await asyncio.create_subprocess_shell(
                command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=subprocess.STDOUT, **options
            )
        else:
            process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=pipe, **options)
        self._tell(process.pid)
        try:
            yield process
        finally:
            await end(process)
            self._tell(-process.pid)

    async def shell(self, command: str, cwd: str, timeout: float, env: Mapping[str, str]) -> Result:
        code = None
        async with self.spawn(command, cwd, env=env) as process:
            output = Tail(process.stdout)
            with suppress(TimeoutError):
                code = await asyncio.wait_for(exited(process), timeout)
        return Result(command, code, await output.text())


async def end(process: asyncio.subprocess.Process) -> None:
    if process.stdin:
        process.stdin.close()
    try:
        if process.returncode is None:
            _signal(process.pid, is_final=False)
            with suppress(TimeoutError):
                await asyncio.wait_for(exited(process), _GRACE_SECONDS)
    finally:
        _signal(process.pid, is_final=True)
    await exited(process)


def _signal(group: int, *, is_final: bool) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(group)], capture_output=True, check=False)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL if is_final else signal.SIGTERM)


def run_interruptibly(work: Coroutine[Any, Any, T]) -> T | None:
    """Ctrl-C, a closed terminal or SIGTERM cancels the work, lets it clean up, and gives None."""

    async def main() -> T | None:
        task = asyncio.create_task(work)
        _cancel_on_signals(task)
        try:
            return await task
        except asyncio.CancelledError:
            return None

    return asyncio.run(main())


def _cancel_on_signals(task: "asyncio.Task[Any]") -> None:
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        return
    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGINT, task.cancel)
    loop.add_signal_handler(signal.SIGTERM, task.cancel)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        loop.add_signal_handler(signal.SIGHUP, task.cancel)
