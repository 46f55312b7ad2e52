"""The start and the end of a turn. What their payloads lack is in the last lines of the transcript."""

import os

from memory_bank.events import Event
from memory_bank.hosts.payloads import mapping, string

AFTER_SUMMARY = "Got it. Thanks for the additional context!"  # the model is made to say it after a compression

# Quoted text cannot match these, since its quotes are escaped.
_MODELS_ROW = b'"type":"gemini"'
_COMPRESSED = f'"type":"gemini","content":[{{"text":"{AFTER_SUMMARY}"'.encode()
_BRIEFED = b"[MEMORY BANK: "
_TAIL_BYTES = 4 * 1024 * 1024
_CONTEXT_OPENS = "<hook_context>"
_CONTEXT_CLOSES = "</hook_context>"
_ATTACHED_FILES = "--- Content from referenced files ---"
_NO_ANSWER = "[no response text]"


def at_start(event: Event) -> list[Event]:
    """The start is put off until the first prompt, wherever a transcript will show which prompt that is.

    `gemini -p` joins what a hook says at the start to the front of the prompt, and `--resume` then drops both.
    """
    if os.path.isfile(event.transcript_path):
        return []
    return [event]


def at_prompt(event: Event) -> list[Event]:
    prompt = event._replace(text=typed(string(event.payload, "prompt")))
    tail = _tail(event.transcript_path)
    if tail is None:
        return [prompt]
    if len(tail) < _TAIL_BYTES and _MODELS_ROW not in tail:
        return [event._replace(name="sessionStart", status="startup"), prompt]
    compressed_at = tail.rfind(_COMPRESSED)
    if compressed_at >= 0 and tail.find(_BRIEFED, compressed_at) < 0:
        return [event._replace(name="preCompact"), event._replace(name="sessionStart", status="compact"), prompt]
    return [prompt]


def at_stop(event: Event) -> list[Event]:
    stop = event._replace(status="completed")
    said = string(event.payload, "prompt_response").strip()
    if said in ("", _NO_ANSWER):
        return [stop]
    # The payload joins all that the model said in the turn. The last message is the answer.
    last = _last_message(event.transcript_path)
    if last and said.endswith(last):
        said = last
    return [event._replace(name="afterAgentResponse", text=said), stop]


def typed(prompt: str) -> str:
    """Without hooks' context, in which `<` is escaped, and without the contents of the files that `@` named."""
    prompt = prompt.strip()
    if prompt.startswith(_CONTEXT_OPENS) and _CONTEXT_CLOSES in prompt:
        prompt = prompt.partition(_CONTEXT_CLOSES)[2]
    return prompt.partition(_ATTACHED_FILES)[0].strip()


def _last_message(path: str) -> str:
    tail = _tail(path) or b""
    found = tail.rfind(_MODELS_ROW)
    if found < 0:
        return ""
    line = tail[tail.rfind(b"\n", 0, found) + 1 :].partition(b"\n")[0]
    return string(mapping(line.decode(errors="replace")), "content").strip()


def _tail(path: str) -> bytes | None:
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            return file.read()
    except OSError:
        return None
