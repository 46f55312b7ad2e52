"""Which files an import reads, and in which format."""

import glob
import os
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from memory_bank import hosts, places
from memory_bank.bank.model import Bank
from memory_bank.hosts import histories, specstory
from memory_bank.hosts.histories import Rows
from memory_bank.ops.past_chats.shelf import Skipped, Source
from memory_bank.text import count

FORMATS = (*places.HOOKED_AGENTS, specstory.NAME, histories.PLAIN_FORMAT)
_ROWS_TO_RECOGNISE = 200


class Findings(NamedTuple):
    sources: list[Source]
    skipped: list[Skipped]
    counts: dict[str, int]  # of the files in each format, copies included
    barren: Sequence[str] = ()  # the folders named that have no transcript


def title(name: str) -> str:
    if name in places.HOOKED_AGENTS:
        return hosts.get(name).title
    return specstory.TITLE if name == specstory.NAME else "the exchange format"


def discover(bank: Bank, only_format: str | None) -> Findings:
    """This project's transcripts."""
    roots = histories.project_checkouts(bank.project)
    found: set[Source] = set()
    for agent in places.HOOKED_AGENTS:
        if only_format in (None, agent):
            found.update(Source(agent, path) for path in hosts.history(agent).find(roots))
    if only_format in (None, specstory.NAME):
        found.update(Source(specstory.NAME, path) for path in specstory.find(roots))
    return _without_copies(sorted(found), [])


def identify(paths: Sequence[str], given_format: str | None) -> Findings:
    """Each file named, and each transcript in a folder named."""
    sources = []
    skipped = []
    barren = []
    for path in paths:
        if not os.path.isdir(path):
            sources.append(Source(given_format or _format_of(path), path))
            continue
        inside = _files_in(path)
        transcripts = [file for file in inside if _may_be_transcript(file, given_format)]
        for file in filter(_is_chat_or_names_its_parent, transcripts):
            sources.append(Source(given_format or _format_of(file), file))
        if not transcripts:
            barren.append(path)
        if others := len(inside) - len(transcripts):
            skipped.append(Skipped(path, f"{count(others, 'file')} in it did not look like a transcript"))
    return _without_copies(sources, skipped)._replace(barren=barren)


def _without_copies(sources: list[Source], skipped: list[Skipped]) -> Findings:
    sources = list(dict.fromkeys(sources))
    copies = specstory.find_copies([source.path for source in sources if source.format == specstory.NAME])
    return Findings(
        sources=[source for source in sources if source.path not in copies],
        skipped=[*skipped, *(Skipped(path, "another file has all of its chat") for path in sorted(copies))],
        counts=dict(Counter(source.format for source in sources)),
    )


def _files_in(folder: str) -> list[str]:
    visible = glob.glob(os.path.join(glob.escape(folder), "**", "*"), recursive=True)
    return sorted([*filter(os.path.isfile, visible), *specstory.find([folder])])


def _may_be_transcript(path: str, given_format: str | None) -> bool:
    if path.endswith(".jsonl"):
        return given_format != specstory.NAME
    return given_format in (None, specstory.NAME) and specstory.is_markdown(path) and specstory.recognises(path)


def _is_chat_or_names_its_parent(path: str) -> bool:
    if "/subagents/" not in path.replace("\\", "/"):
        return True
    name = _format_of(path)
    return name in places.HOOKED_AGENTS and any(chat.parent_id for chat in hosts.history(name).chats(Rows(path)))


def _format_of(path: str) -> str:
    if specstory.recognises(path):  # first, since a chat may quote JSON
        return specstory.NAME
    for row in islice(Rows(path), _ROWS_TO_RECOGNISE):
        if histories.is_plain_chat(row):
            return histories.PLAIN_FORMAT
        for agent in reversed(places.HOOKED_AGENTS):  # the first host's rows are the plainest, so it is asked last
            if hosts.history(agent).recognises(row):
                return agent
    for agent in places.HOOKED_AGENTS:
        if path.endswith(hosts.history(agent).other_suffixes):
            return agent
    return specstory.NAME if specstory.is_markdown(path) else histories.PLAIN_FORMAT
