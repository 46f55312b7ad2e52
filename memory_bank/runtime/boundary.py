from collections.abc import Iterator
from contextlib import contextmanager

from memory_bank.capture import health


@contextmanager
def boundary(name: str) -> Iterator[None]:
    """The one place where a hook's errors stop. They go to the log that `mb doctor` shows."""
    try:
        yield
    except Exception as error:
        health.log_error(name, error)
