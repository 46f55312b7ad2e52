"""Takes the author's machine out of an event: its paths, names, addresses and tokens."""

import re

from benchmarks.history.events import FILE_KINDS, ROOT, Event

HOME_FOLDER = re.compile(r"(/Users/|/home/|Users-)[A-Za-z0-9._]+")
EMAIL = re.compile(r"\b(?!noreply|git@)[\w.+-]{1,64}@[\w-]+\.(?:com|io|org|net|dev|ai|fr|in|de)\b")
IP_ADDRESS = re.compile(r"\b(?!127\.|0\.0\.)(?:\d{1,3}\.){3}\d{1,3}\b")
TOKEN = re.compile(r"\b(?:sk[-_]|gh[pousr]_|github_pat_|AIza|AKIA|xox[abp]-|eyJ|phc_)[\w.-]{16,}")
WORKTREE = re.compile(r"^.*?(?:\.worktrees|/worktrees|__worktrees)/[^/]+")  # /src/app/.worktrees/fix


def scrubbed(event: Event, checkout: str) -> Event:
    if event.kind in FILE_KINDS:
        return event._replace(text=_path(event.text, checkout))
    return event._replace(
        text=_text(event.text, checkout),
        output=_text(event.output, checkout),
        cwd=_path(event.cwd, checkout),
    )


def _text(text: str, checkout: str) -> str:
    return _anonymous(_rooted(text, checkout))


def _path(path: str, checkout: str) -> str:
    if not path:
        return path
    path = _rooted(path, checkout)
    path = WORKTREE.sub(ROOT, path)  # other worktrees count as the checkout
    if not path.startswith(("/", ROOT)):
        path = f"{ROOT}/{path}"
    return _anonymous(path)


def _rooted(text: str, checkout: str) -> str:
    if not checkout:
        return text
    return text.replace(checkout, ROOT)


def _anonymous(text: str) -> str:
    text = HOME_FOLDER.sub(r"\1dev", text)
    text = EMAIL.sub("person@example.com", text)
    text = IP_ADDRESS.sub("203.0.113.7", text)
    return TOKEN.sub("TOKEN_REMOVED", text)
