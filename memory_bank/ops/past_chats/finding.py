"""Which files an import reads, and in which format."""

import glob
import os
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from memory_bank import hosts, places
from memory_bank.bank.model import Bank
from memory_bank.hosts import checkouts, plain_chats
from memory_bank.hosts.jsonl import Rows
from memory_bank.hosts.specstory import history
from memory_bank.ops.past_chats.shelf import Skipped, Source
from memory_bank.text import count

FORMATS = (*places.HOOKED_AGENTS, history.NAME, plain_chats.NAME)
_ROWS_TO_RECOGNISE = 200


class Findings(NamedTuple):
    sources: list[Source]
    skipped: list[Skipped]
    counts: dict[str, int]  # of the files in each format, copies included
    barren: Sequence[str] = ()  # the folders named that have no transcript


def title(name: str) -> str:
    if name in places.HOOKED_AGENTS:
        return hosts.install(name).TITLE
    return history.TITLE if name == history.NAME else "the exchange format"


def discover(bank: Bank, only_format: str | None) -> Findings:
    """This project's transcripts."""
    roots = checkouts.of(bank.project)
    found: set[Source] = set()
    for agent in places.HOOKED_AGENTS:
        if only_format in (None, agent):
            found.update(Source(agent, path) for path in hosts.transcript(agent).find(roots))
    if only_format in (None, history.NAME):
        found.update(Source(history.NAME, path) for path in history.find(roots))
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
    copies = history.copies([source.path for source in sources if source.format == history.NAME])
    return Findings(
        sources=[source for source in sources if source.path not in copies],
        skipped=[*skipped, *(Skipped(path, "another file has all of its chat") for path in sorted(copies))],
        counts=dict(Counter(source.format for source in sources)),
    )


def _files_in(folder: str) -> list[str]:
    visible = glob.glob(os.path.join(glob.escape(folder), "**", "*"), recursive=True)
    return sorted([*filter(os.path.isfile, visible), *history.find([folder])])


def _may_be_transcript(path: str, given_format: str | None) -> bool:
    if path.endswith(".jsonl"):
        return given_format != history.NAME
    return given_format in (None, history.NAME) and history.is_markdown(path) and history.recognises(path)


def _is_chat_or_names_its_parent(path: str) -> bool:
    if "/subagents/" not in path.replace("\\", "/"):
        return True
    name = _format_of(path)
    return name in places.HOOKED_AGENTS and any(chat.parent_id for chat in hosts.transcript(name).chats(Rows(path)))


def _format_of(path: str) -> str:
    if history.recognises(path):  # first, since a chat may quote JSON
        return history.NAME
    for row in islice(Rows(path), _ROWS_TO_RECOGNISE):
        if plain_chats.recognises(row):
            return plain_chats.NAME
        for agent in reversed(places.HOOKED_AGENTS):  # the first host's rows are the plainest, so it is asked last
            if hosts.transcript(agent).recognises(row):
                return agent
    for agent in places.HOOKED_AGENTS:
        if path.endswith(hosts.transcript(agent).OTHER_SUFFIXES):
            return agent
    return history.NAME if history.is_markdown(path) else plain_chats.NAME
