"""`mb import`, `export` and `view`, which bring chats in and write the memory out, as an archive or a page."""

import os
import webbrowser
from dataclasses import asdict
from pathlib import Path

import click
from rich.console import Console
from rich.progress import Progress

from memory_bank import places
from memory_bank.bank import layouts
from memory_bank.bank.model import Bank
from memory_bank.cli.common import (
    current_bank,
    examples,
    json_option,
    report,
    wants_json,
)
from memory_bank.errors import MemoryBankError
from memory_bank.hosts import specstory
from memory_bank.ops import archive, archive_file, importing, past_chats
from memory_bank.ops.archive import MergeTally
from memory_bank.ops.past_chats import Skipped, Source
from memory_bank.search import index
from memory_bank.text import count
from memory_bank.view import page

_MAX_FAULTS_SHOWN = 10
_CHATS_PER_PROCESS = 50  # fewer are indexed in the time that a process takes to start


@click.command("import", epilog=examples("mb import", "mb import --from codex", "mb import shop-memory.zip"))
@click.argument("paths", nargs=-1, type=click.Path(exists=True), metavar="[PATH]...")
@click.option(
    "--from", "source", type=click.Choice(past_chats.FORMATS), help="One source only, or the format of the PATHs."
)
@json_option
def import_command(paths: tuple[str, ...], source: str | None) -> None:
    """Bring in past chats: this project's transcripts, the files named, or an archive from `mb export`."""
    if source == "jsonl" and not paths:
        raise click.UsageError("--from jsonl needs a PATH")
    bank = current_bank()
    archives = list(filter(archive_file.is_meant_as_archive, paths))
    transcripts = [path for path in paths if path not in archives]
    findings = past_chats.identify(transcripts, source) if paths else past_chats.discover(bank, source)
    tally = archive.import_archives(bank, archives) if archives else importing.Tally()
    tally.skipped += findings.skipped
    _import_with_progress(bank, findings.sources, tally)

    file_count = len(archives) + len(findings.sources)
    data = asdict(tally) | {"files": file_count, "found": findings.counts}
    data["skipped"] = [each._asdict() for each in tally.skipped]
    if file_count or paths:
        used_count = len(archives) + _count_not_skipped(findings.sources, tally.skipped)
        lines = [*_describe_found(findings), *_describe_import(tally, used_count), *_describe_skipped(tally)]
    else:
        lines = ["No transcripts of this project were found.", _describe_formats_searched(source)]
    if not paths:
        lines.append("Chats of a worktree that git no longer lists are imported only if you name their files.")
    report(data, "\n".join(lines))

    for folder in filter(os.path.isdir, paths):
        if folder in findings.empty_folders or not tally.has_any_chat:
            raise MemoryBankError(f"no chat could be read in {folder}; {_describe_formats()}")
    if tally.faults and not tally.has_any_chat:
        raise SystemExit(1)


def _import_with_progress(bank: Bank, sources: list[Source], tally: importing.Tally) -> None:
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        reading = progress.add_task("Reading", total=sum(os.path.getsize(source.path) for source in sources))
        importing.import_transcripts(bank, sources, tally, lambda step: progress.advance(reading, step))
        indexing = progress.add_task("Indexing", total=None)

        def show(done: int, total: int) -> None:
            progress.update(indexing, completed=done, total=total)

        with past_chats.process_pool(tally.imported // _CHATS_PER_PROCESS) as pool:
            index.on_disk_or_in_memory(bank, lambda opened: opened.refresh(show, pool))


def _describe_formats() -> str:
    """Return the hint on which files `mb import` reads."""
    titles = ", ".join(map(past_chats.format_title, places.HOOKED_AGENTS))
    return (
        f"a folder is searched for .jsonl files ({titles} or the exchange format) and SpecStory's .md files. "
        "Name any other file itself, such as Cursor's .txt or an archive from `mb export`"
    )


def _describe_formats_searched(source: str | None) -> str:
    names = [source] if source else [*places.HOOKED_AGENTS, specstory.NAME]
    titles = ", ".join(map(past_chats.format_title, names))
    return f"Looked for those of: {titles}. For files elsewhere, run `mb import PATH`."


def _describe_found(findings: past_chats.Transcripts) -> list[str]:
    if not findings.counts:
        return []
    each = [f"{count(number, 'file')} of {past_chats.format_title(name)}" for name, number in findings.counts.items()]
    return [f"Found {', '.join(each)}."]


def _count_not_skipped(sources: list[Source], skipped: list[Skipped]) -> int:
    skipped_paths = {os.path.realpath(each.path) for each in skipped}
    return sum(os.path.realpath(source.path) not in skipped_paths for source in sources)


def _describe_import(tally: importing.Tally, file_count: int) -> list[str]:
    parts = [f"Imported {count(tally.imported, 'chat')} from {count(file_count, 'file')}"]
    others = {"updated": tally.updated, "already here": tally.known, "forgotten, so left out": tally.forgotten}
    parts += [f"{number:,} {what}" for what, number in others.items() if number]
    lines = [f"{', '.join(parts)}."]
    if isinstance(tally, MergeTally):
        lines += _describe_archive_import(tally)
    return lines


def _describe_skipped(tally: importing.Tally) -> list[str]:
    """Return a line for each reason that files were skipped, and then the first faults."""
    by_reason: dict[str, list[Skipped]] = {}
    for each in tally.skipped:
        by_reason.setdefault(each.why, []).append(each)
    lines = []
    for why, (first, *others) in by_reason.items():
        more = f" (and {len(others):,} more like it; see --json)" if others else ""
        lines.append(f"  {first.path}: {why}{more}")
    faults = [f"  {fault}" for fault in tally.faults[:_MAX_FAULTS_SHOWN]]
    if tally.bad_lines:
        return [*_with_skipped_heading(lines), f"Skipped {count(tally.bad_lines, 'bad line')}, such as:", *faults]
    if len(tally.faults) > _MAX_FAULTS_SHOWN:
        faults.append(f"  and {len(tally.faults) - _MAX_FAULTS_SHOWN:,} more; see --json")
    return _with_skipped_heading([*lines, *faults])


def _with_skipped_heading(skipped: list[str]) -> list[str]:
    return ["Skipped:", *skipped] if skipped else []


def _describe_archive_import(tally: MergeTally) -> list[str]:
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


@click.command("export", epilog=examples("mb export ~/shop-memory.zip"))
@click.argument("file", type=click.Path(dir_okay=False))
@json_option
def export_command(file: str) -> None:
    """Write the private memory to one zip, which `mb import` merges into any clone."""
    if file == "-":
        raise click.UsageError("an archive cannot go to standard output; name a file, such as memory.zip")
    exported = archive.export_archive(current_bank(), file)
    data = {
        "path": exported.path,
        "chats": exported.counts[archive.CHATS],
        "forgotten": exported.counts[archive.FORGOTTEN],
        "log": bool(exported.counts[archive.LOG]),
        "instructions": bool(exported.counts[archive.INSTRUCTIONS]),
        "told": exported.counts[archive.TOLD],
        "left_out": exported.left_out,
        "seen_by_git": exported.is_seen_by_git,
    }
    report(data, _describe_export(exported))
    if exported.is_seen_by_git:
        click.echo("Warning: git sees this file, which holds your private chats; move it, or ignore it.", err=True)
    if exported.left_out:
        raise SystemExit(1)


def _describe_export(exported: archive.Exported) -> str:
    contents = [count(exported.counts[archive.CHATS], "chat")]
    if exported.counts[archive.LOG]:
        contents.append("the log")
    if exported.counts[archive.INSTRUCTIONS]:
        contents.append("your instructions and facts for this project")
    if forgotten := exported.counts[archive.FORGOTTEN]:
        contents.append(f"{count(forgotten, 'id')} of forgotten chats")
    lines = [f"Wrote {exported.path}: {', '.join(contents)}."]
    lines.append(f"Instructions saved with --user are not in it; to move those, copy {layouts.user_instructions()}.")
    lines += [f"Left out: {cause}" for cause in exported.left_out]
    return "\n".join(lines)


@click.command("view", epilog=examples("mb view", "mb view --output ~/memory.html"))
@click.option(
    "--output", type=click.Path(dir_okay=False), metavar="FILE", help="Write the page here, and do not open it."
)
@json_option
def view_command(output: str | None) -> None:
    """Open the memory as one self-contained page."""
    path = page.write(current_bank(), output)
    message = f"Wrote {path}"
    if output:
        message += ". It holds your private chats, so keep it out of git."
    report({"path": path}, message)
    if not output and not wants_json():
        webbrowser.open(Path(path).as_uri())
