import os
from dataclasses import asdict

import click
from rich.console import Console
from rich.progress import Progress

from memory_bank import places
from memory_bank.bank.model import Bank
from memory_bank.cli.common import current_bank, json_option, report
from memory_bank.errors import MemoryBankError
from memory_bank.hosts.specstory import history
from memory_bank.ops import import_
from memory_bank.ops.archive import container, importing
from memory_bank.ops.archive.members import Merged
from memory_bank.ops.past_chats import finding
from memory_bank.ops.past_chats.shelf import Skipped, Source
from memory_bank.search import index
from memory_bank.text import count

_MOST_NAMED = 10


@click.command("import")
@click.argument("paths", nargs=-1, type=click.Path(exists=True), metavar="[PATH]...")
@click.option(
    "--from", "source", type=click.Choice(finding.FORMATS), help="One source only, or the format of the PATHs."
)
@json_option
def command(paths: tuple[str, ...], source: str | None, as_json: bool) -> None:
    """Bring in past chats: this project's transcripts, the files named, or an archive from `mb export`."""
    if source == "jsonl" and not paths:
        raise click.UsageError("--from jsonl needs a PATH")
    bank = current_bank()
    archives = list(filter(container.is_meant_as_archive, paths))
    transcripts = [path for path in paths if path not in archives]
    findings = finding.identify(transcripts, source) if paths else finding.discover(bank, source)
    tally = importing.run(bank, archives) if archives else import_.Tally()
    tally.skipped += findings.skipped
    _import_with_progress(bank, findings.sources, tally)

    file_count = len(archives) + len(findings.sources)
    data = asdict(tally) | {"files": file_count, "found": findings.counts}
    data["skipped"] = [each._asdict() for each in tally.skipped]
    if file_count or paths:
        used_count = len(archives) + _count_not_skipped(findings.sources, tally.skipped)
        lines = [*_found(findings), *_outcome(tally, used_count), *_skipped(tally)]
    else:
        lines = ["No transcripts of this project were found.", _looked_for(source)]
    report(data, "\n".join(lines), as_json=as_json)

    for folder in filter(os.path.isdir, paths):
        if folder in findings.barren or not tally.has_met_a_chat:
            raise MemoryBankError(f"no chat could be read in {folder}; {_formats()}")
    if tally.faults and not tally.has_met_a_chat:
        raise SystemExit(1)


def _import_with_progress(bank: Bank, sources: list[Source], tally: import_.Tally) -> None:
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        reading = progress.add_task("Reading", total=sum(os.path.getsize(source.path) for source in sources))
        import_.run(bank, sources, tally, lambda step: progress.advance(reading, step))
        indexing = progress.add_task("Indexing", total=None)

        def show(done: int, total: int) -> None:
            progress.update(indexing, completed=done, total=total)

        index.anywhere(bank, lambda opened: opened.refresh(show))


def _formats() -> str:
    titles = ", ".join(map(finding.title, places.HOOKED_AGENTS))
    return (
        f"a folder is searched for .jsonl files ({titles} or the exchange format) and SpecStory's .md files. "
        "Name any other file itself, such as Cursor's .txt or an archive from `mb export`"
    )


def _looked_for(source: str | None) -> str:
    names = [source] if source else [*places.HOOKED_AGENTS, history.NAME]
    return f"Looked for those of: {', '.join(map(finding.title, names))}. For files elsewhere, run `mb import PATH`."


def _found(findings: finding.Findings) -> list[str]:
    if not findings.counts:
        return []
    each = [f"{count(number, 'file')} of {finding.title(name)}" for name, number in findings.counts.items()]
    return [f"Found {', '.join(each)}."]


def _count_not_skipped(sources: list[Source], skipped: list[Skipped]) -> int:
    skipped_paths = {os.path.realpath(each.path) for each in skipped}
    return sum(os.path.realpath(source.path) not in skipped_paths for source in sources)


def _outcome(tally: import_.Tally, file_count: int) -> list[str]:
    parts = [f"Imported {count(tally.imported, 'chat')} from {count(file_count, 'file')}"]
    others = {"updated": tally.updated, "already here": tally.known, "forgotten, so left out": tally.forgotten}
    parts += [f"{number:,} {what}" for what, number in others.items() if number]
    lines = [f"{', '.join(parts)}."]
    if isinstance(tally, Merged):
        lines += _archive_summary(tally)
    return lines


def _skipped(tally: import_.Tally) -> list[str]:
    by_reason: dict[str, list[Skipped]] = {}
    for each in tally.skipped:
        by_reason.setdefault(each.why, []).append(each)
    lines = []
    for why, (first, *others) in by_reason.items():
        more = f" (and {len(others):,} more like it; see --json)" if others else ""
        lines.append(f"  {first.path}: {why}{more}")
    faults = [f"  {fault}" for fault in tally.faults[:_MOST_NAMED]]
    if tally.bad_lines:
        return [*_headed(lines), f"Skipped {count(tally.bad_lines, 'bad line')}, such as:", *faults]
    if len(tally.faults) > _MOST_NAMED:
        faults.append(f"  and {len(tally.faults) - _MOST_NAMED:,} more; see --json")
    return _headed([*lines, *faults])


def _headed(skipped: list[str]) -> list[str]:
    return ["Skipped:", *skipped] if skipped else []


def _archive_summary(tally: Merged) -> list[str]:
    lines = []
    if tally.log_entries:
        lines.append(f"Entries added to the log: {tally.log_entries:,}.")
    if tally.facts:
        lines.append(f"Added {count(tally.facts, 'fact')}.")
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
