import os
from dataclasses import asdict

import click
from rich.console import Console
from rich.progress import Progress

from memory_bank.bank.model import Bank
from memory_bank.cli.common import current_bank, json_option, report
from memory_bank.ops import import_
from memory_bank.ops.archive import container, importing
from memory_bank.ops.archive.members import Merged
from memory_bank.search import index
from memory_bank.text import count


@click.command("import")
@click.argument("paths", nargs=-1, type=click.Path(exists=True), metavar="[PATH]...")
@click.option(
    "--from", "source", type=click.Choice(list(import_.READERS)), help="One host only, or the format of the PATHs."
)
@json_option
def command(paths: tuple[str, ...], source: str | None, as_json: bool) -> None:
    """Bring in past chats: this project's transcripts, the files named, or an archive from `mb export`."""
    if source == "jsonl" and not paths:
        raise click.UsageError("--from jsonl needs a PATH")
    bank = current_bank()
    archives = list(filter(container.is_meant_as_archive, paths))
    transcripts = [path for path in paths if path not in archives]
    sources = import_.identify(transcripts, source) if paths else import_.discover(bank, source)
    tally = importing.run(bank, archives) if archives else import_.Tally()
    _import_with_progress(bank, sources, tally)
    file_count = len(archives) + len(sources)
    report(asdict(tally) | {"files": file_count}, _summary(tally, file_count), as_json=as_json)
    found_any_chat = tally.imported or tally.updated or tally.known or tally.forgotten
    if tally.faults and not found_any_chat:
        raise SystemExit(1)


def _import_with_progress(bank: Bank, sources: list[import_.Source], tally: import_.Tally) -> None:
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        reading = progress.add_task("Reading", total=sum(os.path.getsize(source.path) for source in sources))
        import_.run(bank, sources, tally, lambda step: progress.advance(reading, step))
        indexing = progress.add_task("Indexing", total=None)

        def show(done: int, total: int) -> None:
            progress.update(indexing, completed=done, total=total)

        index.anywhere(bank, lambda opened: opened.refresh(show))


def _summary(tally: import_.Tally, file_count: int) -> str:
    if not file_count:
        return "No transcripts of this project were found."
    parts = [f"Imported {count(tally.imported, 'chat')} from {count(file_count, 'file')}"]
    others = {"updated": tally.updated, "already here": tally.known, "forgotten, so left out": tally.forgotten}
    parts += [f"{number:,} {what}" for what, number in others.items() if number]
    lines = [f"{', '.join(parts)}."]
    if isinstance(tally, Merged):
        lines += _archive_summary(tally)
    if tally.bad_lines:
        lines.append(f"Skipped {count(tally.bad_lines, 'bad line')}, such as:")
    elif tally.faults:
        lines.append("Skipped:")
    lines += [f"  {fault}" for fault in tally.faults[:10]]
    return "\n".join(lines)


def _archive_summary(tally: Merged) -> list[str]:
    lines = []
    if tally.log_entries:
        lines.append(f"Entries added to the log: {tally.log_entries:,}.")
    if tally.instructions:
        lines.append(f"Added {count(tally.instructions, 'standing instruction')}.")
    if unconfirmed := ", ".join(tally.instructions_unconfirmed):
        lines.append(f"Unconfirmed here: {unconfirmed}. Read each with `mb show ID`, then run `mb confirm ID`.")
    if removed := ", ".join(tally.instructions_removed):
        lines.append(f"No longer in force, since forgotten or superseded elsewhere: {removed}.")
    for identifier, wording in tally.instructions_reworded.items():
        lines.append(f"{identifier} keeps its wording here; the archive has: {wording}")
    if tally.erased:
        lines.append(f"Erased {count(tally.erased, 'chat')} that had been forgotten elsewhere.")
    for key in tally.left_in_shared_log:
        lines.append(f"The shared log still has an entry of {key}; to remove that too: mb forget {key} --progress")
    return lines
