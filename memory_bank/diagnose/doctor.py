"""`mb doctor`: is memory working here, and if not, why not."""

from collections.abc import Callable, Iterator
from functools import partial

from memory_bank import places
from memory_bank.diagnose import installation_checks, project_checks
from memory_bank.diagnose.finding import Finding
from memory_bank.errors import MemoryBankError

Check = Callable[[], Iterator[Finding]]


def examine(start: str) -> list[Finding]:
    """Run every check for the project around `start`, and return what they find."""
    findings: list[Finding] = []
    for topic, check in _checks(start):
        try:
            for finding in check():
                findings.append(finding)
        except (MemoryBankError, OSError) as error:
            findings.append(Finding("problem", topic, str(error)))
    return findings


def fix(start: str) -> list[Finding]:
    """Apply the safe fixes, and examine again."""
    results = []
    for finding in examine(start):
        if not finding.fix:
            continue
        try:
            finding.fix()
        except (MemoryBankError, OSError) as error:
            results.append(Finding("problem", finding.topic, f"could not be fixed: {error}"))
        else:
            results.append(Finding("ok", "mended", finding.message))  # scripts know this topic by its name
    return results + examine(start)


def _checks(start: str) -> list[tuple[str, Check]]:
    """Return every check, with the topic under which its own failure is reported."""
    return [
        ("install", installation_checks.bundles),
        *(("hooks", partial(installation_checks.two_chats, agent)) for agent in places.HOOKED_AGENTS),
        ("guard", installation_checks.guard),
        ("handlers", installation_checks.handlers),
        ("search", installation_checks.search),
        ("events", installation_checks.deliveries),
        ("bank", partial(project_checks.bank_health, start)),
        ("policy", partial(project_checks.policy_health, start)),
        ("leftovers", partial(project_checks.leftovers, start)),
        ("errors", partial(installation_checks.logged_errors, start)),
    ]
