"""A record's bookkeeping. People edit records, so a value of the wrong type is repaired as it is read."""

import json
from typing import TypedDict, cast

LATEST_TIME = 2**33
_LARGEST_COUNT = 2**53
_COUNTS = ("imported", "facts_from", "heard")
_CHECKSUM_LISTS = ("witnessed", "replies", "follow_ups")


class State(TypedDict, total=False):
    """Bookkeeping, kept as JSON in a record's front matter. Keys that are not listed here are kept too."""

    journals: dict[str, int]  # by a journal's identity, how many of its bytes the record holds
    seen: dict[str, str]  # by command or kind of message, a checksum of the latest such event
    transcript: str  # the path of the host's transcript
    prompt_hook: bool  # a hook reports the prompts, so the transcript need not be read
    main: bool  # a start, a stop or an end arrived, so this is no subagent
    ended: bool
    imported: int  # how many entries of the transcript `mb import` has read
    parts: dict[str, str]  # the same for each of the chat's transcripts, with a hash of the last entry
    imported_until: float  # the time of the latest entry that import has read
    imported_body: int  # a checksum of the body, as of when it held nothing but what import wrote
    export: bool  # it was last imported from an export, such as SpecStory's, and not from the host's transcript
    delegated: bool  # imported from a subagent's transcript, so an agent wrote its prompts
    scripted: bool  # a program sent its prompts
    briefed: float  # when it was first told the brief
    facts_from: int  # while some facts could not be saved: how many answers come before theirs
    left_at: float  # when it wrote its last `Left to do` line, to the second
    left_on: str  # and on which branch
    witnessed: list[str]  # once anything is imported: a checksum of each message that a host here saw typed
    heard: int  # how many bytes of the transcript have been searched for replies
    replies: list[str]  # a checksum of each reply that was taken
    follow_ups: list[str]  # a checksum of each prompt that a hook sent
    redaction: int  # the version of the rules that all of the record has been through
    updated: float


def parse(saved: str) -> State:
    """What cannot be repaired counts as empty: at worst, a journal or a transcript is then read twice."""
    try:
        found = dict(json.loads(saved or "{}"))
    except (ValueError, TypeError, RecursionError):
        return {}
    return cast(State, {key: _repaired(key, value) for key, value in found.items()})


def _repaired(key: str, value: object) -> object:
    if key == "journals":
        return {identity: int(_number(size, _LARGEST_COUNT)) for identity, size in _mapping(value).items()}
    if key in ("seen", "parts"):
        return _mapping(value)
    if key in ("transcript", "left_on"):
        return value if isinstance(value, str) and "\0" not in value else ""
    if key in ("updated", "briefed", "left_at", "imported_until"):
        return _number(value, LATEST_TIME)
    if key in _COUNTS:
        return int(_number(value, _LARGEST_COUNT))
    if key in _CHECKSUM_LISTS:
        listed = value if isinstance(value, list) else [value]
        return [each for each in listed if isinstance(each, str)]
    return value


def _mapping(value: object) -> dict[str, object]:
    return value if isinstance(value, dict) else {}


def _number(value: object, limit: int) -> float:
    """Also one in quotes. 0 for anything else, and for a number out of range."""
    try:
        number = float(str(value))
    except ValueError:
        return 0.0
    return number if 0 <= number < limit else 0.0
