from collections.abc import Iterator
from contextlib import contextmanager

from memory_bank.chats import health


@contextmanager
def boundary(name: str) -> Iterator[list[Exception]]:
    """The one place where a hook's errors stop. They go to the log that `mb doctor` shows.

    The list that it yields has the error afterwards, if there was one.
    """
    caught: list[Exception] = []
    try:
        yield caught
    except Exception as error:
        caught.append(error)
        health.log_error(name, error)
