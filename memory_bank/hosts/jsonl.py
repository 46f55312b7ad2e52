"""Streaming a JSON Lines file, whose last line may be half written."""

import json
from collections.abc import Iterator
from typing import Any

MAX_LINE_BYTES = 32 * 1024 * 1024


class Rows:
    """The file's objects, one at a time. `bad` counts the lines that were skipped, and `position` the bytes read."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.bad = 0
        self.position = 0

    def __iter__(self) -> Iterator[dict[str, Any]]:
        self.bad = 0
        with open(self.path, "rb") as file:
            while line := file.readline(MAX_LINE_BYTES):
                is_whole = len(line) < MAX_LINE_BYTES
                while len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
                    line = file.readline(MAX_LINE_BYTES)
                self.position = file.tell()
                if is_whole and not line.strip(b"\xef\xbb\xbf \t\r\n"):
                    continue
                try:
                    row = json.loads(line.decode("utf-8-sig")) if is_whole else None
                except (ValueError, RecursionError):
                    row = None
                if isinstance(row, dict):
                    yield row
                else:
                    self.bad += 1
