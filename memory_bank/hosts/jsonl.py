"""Streaming a JSON Lines file, whose last line may be half written."""

import json
import os
from collections.abc import Iterator
from io import BufferedReader
from typing import Any

MAX_LINE_BYTES = 32 * 1024 * 1024
_FAULTS_NAMED = 10


def _skip_line(file: BufferedReader) -> None:
    while chunk := file.read(1024 * 1024):
        if (end := chunk.find(b"\n")) >= 0:
            file.seek(end + 1 - len(chunk), os.SEEK_CUR)
            return


class Rows:
    """The file's objects, one at a time. `bad` counts the lines that were skipped, and `position` the bytes read."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.bad = 0
        self.position = 0
        self.faults: list[str] = []
        self._line = 0

    def skip(self, cause: str) -> None:
        """Count the current line as bad."""
        self.bad += 1
        if len(self.faults) < _FAULTS_NAMED:
            self.faults.append(f"{self.path}, line {self._line}: {cause}")

    def skip_file(self, lines: int, cause: str) -> None:
        self.bad += lines
        self.faults.append(f"{self.path}: {cause}")

    def __iter__(self) -> Iterator[dict[str, Any]]:
        with open(self.path, "rb") as file:
            while line := file.readline(MAX_LINE_BYTES):
                is_too_long = len(line) == MAX_LINE_BYTES and not line.endswith(b"\n")
                if is_too_long:
                    _skip_line(file)
                self.position = file.tell()
                self._line += 1
                if is_too_long:
                    self.skip(f"over {MAX_LINE_BYTES // 1024**2} MiB")
                elif (row := _decode(line)) is not None:
                    yield row
                elif line.strip(b"\xef\xbb\xbf \t\r\n"):
                    self.skip(_fault(line))


def _decode(line: bytes) -> dict[str, Any] | None:
    try:
        row = json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None
    return row if isinstance(row, dict) else None


def _fault(line: bytes) -> str:
    if b"}\r{" in line:
        return "its lines end with CR alone; save it with LF or CRLF"
    if line.lstrip(b"\xef\xbb\xbf ").startswith(b"[") or line.strip() == b"{":
        return "this is a JSON array or spread over lines; give one object a line"
    return "not a JSON object in UTF-8"
