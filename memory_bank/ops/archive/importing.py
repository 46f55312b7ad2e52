"""`mb import FILE`, where the file is an archive: all of it is checked, and only then is it merged."""

from collections.abc import Sequence
from contextlib import ExitStack

from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.ops.archive import container, parts, project
from memory_bank.ops.archive.members import Members, Merged


def run(bank: Bank, paths: Sequence[str]) -> Merged:
    """If one archive is refused, none is merged."""
    roots = project.roots(bank)
    tally = Merged()
    with ExitStack() as stack:
        readers = []
        for path in paths:
            try:
                readers.append(stack.enter_context(container.opened(path)))
                check(readers[-1], roots)
            except container.RefusedError as error:
                raise MemoryBankError(f"nothing was imported from {path}: {error}") from None
        for part in parts.PARTS:
            for reader in readers:
                part.merge_in(bank, _members(reader, part), tally)
    return tally


def check(reader: container.Reader, roots: list[str]) -> None:
    """Read it through, and raise RefusedError unless all is sound and of the project with these root commits."""
    if project.is_another(roots, reader.manifest.roots):
        raise container.RefusedError(
            "it is of another project (the two share no root commit); import it in a clone of that project"
        )
    for name in reader.names:
        if not any(part.key_of(name) for part in parts.PARTS):
            raise container.unsafe(f"it holds the unsafe or unknown name {name[:100]!r}")
    reader.check_complete()
    for part in parts.PARTS:
        for _ in _members(reader, part):
            pass


def _members(reader: container.Reader, part: parts.Part) -> Members:
    for name in reader.names:
        if key := part.key_of(name):
            yield key, reader.read(name, part.limit)
