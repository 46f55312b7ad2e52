import os
from dataclasses import asdict

import click
from rich.console import Console
from rich.progress import Progress

from memory_bank.cli.common import current_bank, json_option, report
from memory_bank.ops import import_
from memory_bank.search import index
from memory_bank.text import count


@click.command("import")
@click.argument("paths", nargs=-1, type=click.Path(exists=True), metavar="[PATH]...")
@click.option(
    "--from", "source", type=click.Choice(list(import_.READERS)), help="One host only, or the format of the PATHs."
)
@json_option
def command(paths: tuple[str, ...], source: str | None, as_json: bool) -> None:
    """Bring in past chats: this project's transcripts, or the files named."""
    if source == "jsonl" and not paths:
        raise click.UsageError("--from jsonl needs a PATH")
    bank = current_bank()
    sources = import_.identify(paths, source) if paths else import_.discover(bank, source)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        reading = progress.add_task("Reading", total=sum(os.path.getsize(path) for _, path in sources))
        tally = import_.run(bank, sources, lambda step: progress.advance(reading, step))
        indexing = progress.add_task("Indexing", total=None)
        index.anywhere(
            bank, lambda opened: opened.refresh(lambda done, of: progress.update(indexing, completed=done, total=of))
        )
    others = {"updated": tally.updated, "already here": tally.known, "forgotten, so left out": tally.forgotten}
    summary = ", ".join(
        [
            f"Imported {count(tally.imported, 'chat')} from {count(len(sources), 'file')}",
            *(f"{number:,} {what}" for what, number in others.items() if number),
        ]
    )
    lines = [f"{summary}." if sources else "No transcripts of this project were found."]
    if tally.faults:
        lines += [
            f"Skipped {count(tally.bad_lines, 'bad line')}, such as:",
            *(f"  {fault}" for fault in tally.faults[:10]),
        ]
    report(asdict(tally) | {"files": len(sources)}, "\n".join(lines), as_json=as_json)
    if tally.faults and not (tally.imported or any(others.values())):
        raise SystemExit(1)
