"""What one chat's commands showed that may matter once other chats have shown it too."""

from collections.abc import Iterator, Sequence

from memory_bank.capture import error_text, outcomes, pull_requests
from memory_bank.capture.entries import COMMANDS, Entry
from memory_bank.capture.programs import Call
from memory_bank.fixes import signatures
from memory_bank.fixes.failed import Failed, plain_words
from memory_bank.fixes.failures import safe
from memory_bank.fixes.table import Sighting


def of(entries: Sequence[Entry]) -> list[Sighting]:
    """Return the chat's last sighting of each error, lint rule, check and pull request."""
    last: dict[tuple[str, str], Sighting] = {}
    for entry in entries:
        if entry.kind not in COMMANDS:
            continue
        for each in (*_errors(entry), *_checks(entry), *_pull_requests(entry)):
            last.pop((each.kind, each.key), None)  # keeps them in order
            last[each.kind, each.key] = each._replace(command=safe(each.command), says=safe(each.says))
    return list(last.values())


def _errors(entry: Entry) -> Iterator[Sighting]:
    if entry.kind != "failed":
        return
    from memory_bank.fixes import lint_rules

    failed = Failed(entry)
    linters = [call for call in failed.run.checks if call.role in ("lint", "types", "check")]
    rules = lint_rules.named_in(entry.detail) if linters else {}
    for rule, message in rules.items():
        yield Sighting("rule", safe(rule), entry.time, _with_folder(linters[-1]), message)
    if not rules and (key := failed.key):
        yield Sighting("error", key, entry.time, failed.suspects[-1].step.text, error_text.most_telling(entry.detail))


def _checks(entry: Entry) -> Iterator[Sighting]:
    """Yield each check with the signature of its failure, or with none if it may have passed."""
    run = outcomes.judge(entry)
    for check in run.checks:
        key = safe(f"{check.role} {_with_folder(check)}")
        if run.failing_checks == [check] and error_text.causes(entry.detail):
            signature = " ".join(sorted(set(signatures.of(entry.detail))))
            yield Sighting(
                "check", key, entry.time, _with_folder(check), error_text.headline(entry.detail, 120), signature
            )
        else:
            yield Sighting("check", key, entry.time, _with_folder(check), "")


def _pull_requests(entry: Entry) -> Iterator[Sighting]:
    if found := pull_requests.read(entry.text, entry.detail):
        branch, address = found
        yield Sighting("pull request", branch, entry.time, "", address)


def _with_folder(call: Call) -> str:
    command = " ".join(plain_words(call))
    return command if call.step.folder == "." else f"cd {call.step.folder} && {command}"
