"""The archive as a file: a zip whose manifest gives its version, its project and a checksum of each member."""

import hashlib
import io
import json
import os
import stat
import time
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, NamedTuple

from memory_bank import files, text
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError

MANIFEST = "manifest.json"
KIND = "memory-bank-archive"
VERSION = 1  # a new part raises it, since a reader refuses names that it does not know
MIB = 1024**2
MAX_MEMBERS = 200_000
MAX_UNPACKED_BYTES = 8192 * MIB
_MAX_LISTING_BYTES = 32 * MIB  # the zip's directory, and our manifest
_MAX_PACKING_RATIO = 100
_ANY_RATIO_BYTES = 16 * MIB  # so little is harmless, however tightly it is packed
_ZIP_SIGNATURE = b"PK\x03\x04"
_ENCRYPTED = 0x1
# What `zipfile` raises, depending on which byte is wrong.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError, OverflowError)
_LAST_EXPORT_FILE = "exported"


class RefusedError(MemoryBankError):
    """An archive cannot be used. The message gives the cause and the fix, without the file's name."""


class _BoundedFile(io.BufferedReader):
    """A file that refuses a huge read. `zipfile` reads a zip's directory in one call, whatever size it claims."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > _MAX_LISTING_BYTES:
            raise unsafe_error(f"its list of files is over the limit of {_MAX_LISTING_BYTES // MIB} MiB")
        return super().read(size)


class Reader:
    """An archive whose directory and manifest are sound. Each member is checked as it is read.

    Members are only read as text, never extracted, so what the zip says of links and modes does not matter.
    """

    def __init__(self, zipped: zipfile.ZipFile, packed_bytes: int) -> None:
        self._zipped = zipped
        if MANIFEST not in zipped.namelist():
            raise _not_an_archive()
        _check_sizes(zipped.infolist(), packed_bytes)
        self.roots, self._checksums = _parse_manifest(self._unpack(MANIFEST, _MAX_LISTING_BYTES))
        self.names = list(self._checksums)
        if differing := {MANIFEST, *self.names} ^ set(zipped.namelist()):
            raise _damaged_error(f"its manifest and its contents disagree about {min(differing)!r}")

    def read(self, name: str, limit: int) -> str:
        """Return a member's text, if it is within `limit` bytes and matches its checksum."""
        data = self._unpack(name, limit)
        if hashlib.sha256(data).hexdigest() != self._checksums[name]:
            raise _damaged_error(f"{name} fails its checksum")
        try:
            return data.decode()
        except UnicodeDecodeError:
            raise _damaged_error(f"{name} is not UTF-8") from None

    def _unpack(self, name: str, limit: int) -> bytearray:
        info = self._zipped.getinfo(name)
        if info.flag_bits & _ENCRYPTED or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise unsafe_error(f"{name!r} is encrypted, or packed in a way that we do not read")
        if info.file_size > limit:
            raise unsafe_error(f"{name} is over the limit of {limit // MIB} MiB")
        data = bytearray()
        try:
            # In steps, so that a member which understates its size is never unpacked past that size.
            with self._zipped.open(name) as member:
                while step := member.read(MIB):
                    data += step
        except _ZIP_ERRORS:
            raise _damaged_error(f"{name} fails its checksum") from None
        return data


class LastExport(NamedTuple):
    path: str
    time: float


def unsafe_error(cause: str) -> RefusedError:
    return RefusedError(f"{text.one_line(cause, 200)}; use a file as `mb export` wrote it")


def is_meant_as_archive(path: str) -> bool:
    """Return True for any zip, however damaged, so that it is refused and not read as a transcript."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        start = file.read(len(_ZIP_SIGNATURE))
    if start == _ZIP_SIGNATURE or zipfile.is_zipfile(path):
        return True
    return path.lower().endswith(".zip") and b"{" not in start


def write(file: IO[bytes], members: Iterable[tuple[str, str]], roots: list[str]) -> None:
    """Write an archive of `members`, which are names with their texts. Only one is in memory at a time."""
    checksums = {}
    with zipfile.ZipFile(file, "w") as zipped:
        for name, content in members:
            data = content.encode()
            checksums[name] = hashlib.sha256(data).hexdigest()
            _add_member(zipped, name, data)
        manifest = {"kind": KIND, "version": VERSION, "roots": roots, "sha256": checksums}
        _add_member(zipped, MANIFEST, json.dumps(manifest, indent=1).encode())


@contextmanager
def open_archive(path: str) -> Iterator["Reader"]:
    """Open an archive for reading, or raise RefusedError."""
    with _BoundedFile(io.FileIO(path)) as file:
        try:
            zipped = zipfile.ZipFile(file)
        except _ZIP_ERRORS:
            raise _damaged_error("cut short, or not a zip file") from None
        with zipped:
            yield Reader(zipped, os.fstat(file.fileno()).st_size)


def root_commits(bank: Bank) -> list[str]:
    """Return the project's root commits, which all its clones share.

    There are none outside git, before the first commit, or in a shallow clone, whose oldest commits are not roots.
    """
    return bank.repository.root_commits() if bank.repository else []


def is_other_project(our_roots: list[str], their_roots: list[str]) -> bool:
    """Return True if both sides know their root commits and share none."""
    return bool(our_roots and their_roots) and set(our_roots).isdisjoint(their_roots)


def save_last_export(bank: Bank, path: str) -> None:
    """Note where the memory was exported to, in a file whose own time says when."""
    with suppress(MemoryBankError, OSError), bank.locked(timeout=5):  # a bank that is only read can be exported too
        files.write_atomic(bank.private_file(_LAST_EXPORT_FILE), os.fsencode(path), mode=files.PRIVATE_FILE)


def load_last_export(bank: Bank) -> LastExport | None:
    mark = bank.private_file(_LAST_EXPORT_FILE)
    path = files.read_bytes(mark)
    if not path:
        return None
    return LastExport(os.fsdecode(path), os.path.getmtime(mark))


def _damaged_error(cause: str) -> RefusedError:
    return RefusedError(f"it is damaged ({text.one_line(text.printable(cause), 200)}); copy or export it again")


def _add_member(zipped: zipfile.ZipFile, name: str, data: bytes) -> None:
    info = zipfile.ZipInfo(name, time.localtime()[:6])
    info.external_attr = (stat.S_IFREG | 0o600) << 16
    # What packs too well stays unpacked, or a reader would take the archive for a bomb. A tenth of it mostly tells.
    if any(len(data) <= _MAX_PACKING_RATIO * len(zlib.compress(part)) for part in (data[: len(data) // 10], data)):
        info.compress_type = zipfile.ZIP_DEFLATED
    zipped.writestr(info, data)


def _not_an_archive() -> RefusedError:
    return RefusedError("it is not a Memory Bank archive; `mb export FILE` writes one")


def _check_sizes(members: list[zipfile.ZipInfo], packed_bytes: int) -> None:
    if len(members) > MAX_MEMBERS:
        raise unsafe_error(f"it holds over {MAX_MEMBERS:,} files, which is the limit")
    unpacked_bytes = sum(member.file_size for member in members)
    if unpacked_bytes > MAX_UNPACKED_BYTES:
        raise unsafe_error(f"it unpacks to over {MAX_UNPACKED_BYTES // MIB:,} MiB, which is the limit")
    if unpacked_bytes > max(_ANY_RATIO_BYTES, _MAX_PACKING_RATIO * packed_bytes):
        raise unsafe_error(f"it unpacks to over {_MAX_PACKING_RATIO} times its size, as a zip bomb does")


def _parse_manifest(data: bytearray) -> tuple[list[str], dict[str, str]]:
    """Return the project's root commits, if they are known, and each member's SHA-256 by its name."""
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError):
        raise _not_an_archive() from None
    if not isinstance(fields, dict) or fields.get("kind") != KIND:
        raise _not_an_archive()
    version = fields.get("version")
    if not isinstance(version, int) or version < 1:
        raise _damaged_error("its manifest gives no version")
    if version > VERSION:
        raise RefusedError(f"it has the newer version {version}, and this release reads {VERSION}; upgrade Memory Bank")
    roots = fields.get("roots")
    checksums = fields.get("sha256")
    if not isinstance(roots, list) or not isinstance(checksums, dict):
        raise _damaged_error("its manifest is incomplete")
    return [str(root) for root in roots], checksums
