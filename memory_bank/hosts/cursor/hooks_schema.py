"""Cursor's rules for `hooks.json`. One slip and it discards the whole file, other people's hooks too."""

import json
import re
import warnings
from typing import Literal, Self

import pydantic

from memory_bank.config_edits.json_edit import Document
from memory_bank.errors import MemoryBankError
from memory_bank.events import EVENT_NAMES
from memory_bank.text import jsonc


def escape(json_text: str) -> str:
    """Cursor strips comments without regard to quotes, so no string may look like the start of one."""
    return json_text.replace("//", r"\/\/").replace("//", r"/\/").replace("/*", r"/\u002a")


class _Hook(pydantic.BaseModel, strict=True):
    type: Literal["command", "prompt"] = "command"
    command: str = ""
    prompt: str = ""
    timeout: float = pydantic.Field(default=60, gt=0)
    matcher: str = ""
    failClosed: bool = False
    loop_limit: int | None = pydantic.Field(default=5, gt=0)

    @pydantic.field_validator("matcher")
    @classmethod
    def _is_regex(cls, matcher: str) -> str:
        # JavaScript accepts these forms and Python does not.
        neutral = re.sub(r"\\.|\[\^?\]", "_", matcher)  # any escape, and the classes [] and [^]
        neutral = re.sub(r"\(\?<(?:[=!]|\w+>)", "(?:", neutral)  # look-behinds and (?<name>…)
        neutral = re.sub(r"\[[^\]]*\]", "_", neutral)  # ranges within a class
        try:
            with warnings.catch_warnings(action="ignore"):
                re.compile("" if matcher == "*" else neutral)
        except re.error as error:
            raise ValueError(f"not a regular expression ({error.msg})") from None
        return matcher

    @pydantic.model_validator(mode="after")
    def _has_action(self) -> Self:
        if not (self.prompt if self.type == "prompt" else self.command):
            raise ValueError(f'each entry needs a "{self.type}" of its own, with no nested "hooks"')
        return self


class _HooksFile(pydantic.BaseModel, strict=True):
    version: int = pydantic.Field(default=1, ge=1)
    hooks: dict[str, list[_Hook]] = {}


def check(document: Document, path: str) -> None:
    """Raise, naming the place and the fix, if Cursor would reject this for anything but a missing version."""
    try:
        parsed = _HooksFile.model_validate(document.data)
    except pydantic.ValidationError as errors:
        error = errors.errors()[0]
        problem = f"{error['msg'].removeprefix('Value error, ')}; correct it"
        if error["type"] == "list_type":
            problem = "this should be a list; wrap it in [ ]"
        raise _refusal(document, error["loc"], problem) from None
    for event in parsed.hooks:
        if event not in EVENT_NAMES:
            raise _refusal(document, ("hooks", event), f"unknown event; {_fix_for_event(event)}")
    try:
        json.loads(jsonc.without_comments_anywhere(document.text))
    except json.JSONDecodeError as error:
        raise MemoryBankError(
            rf"{path}, line {error.lineno}: Cursor takes // or /* inside a string for a comment and ignores the whole "
            r"file; write them as \/\/ and /\u002a"
        ) from None


def _refusal(document: Document, place: tuple[str | int, ...], problem: str) -> MemoryBankError:
    return MemoryBankError(f"{document.where(place)}: {problem}. Cursor ignores the whole file until then")


def _fix_for_event(event: str) -> str:
    for name in EVENT_NAMES:
        if name.lower() == event.lower():
            return f"rename it to {name}"
    return "remove it"
