"""A failed command line, as the search for its cure sees it."""

from memory_bank import text
from memory_bank.capture import error_text, outcomes, programs, runners
from memory_bank.capture.entries import Entry
from memory_bank.capture.programs import Call
from memory_bank.fixes import signatures
from memory_bank.fixes.cure import Cure

QUIET_FLAGS = frozenset(("-q", "-qq", "-v", "-vv", "-x", "-s", "--quiet", "--verbose", "-count=1", "time"))
# These silence a safeguard. Whoever allowed one did so for that once.
OVERRIDES = frozenset(("--force", "--force-with-lease", "--no-verify", "--insecure", "--admin", "sudo", "HUSKY=0"))


class Failed:
    def __init__(self, entry: Entry) -> None:
        self.output = entry.detail
        self.run = outcomes.judge(entry)
        self.never_started = outcomes.never_started(entry)
        self.suspects = _suspects(self.run, self.output)

    @property
    def key(self) -> str:
        """Return what is the same whenever this program fails for this cause, or "" if there is nothing to learn."""
        if self.run.verdict != "failed" or not self.suspects or not error_text.causes(self.output):
            return ""
        suspect = self.suspects[-1]
        if suspect.program in programs.READERS and not self.is_bad_usage:  # such as a file that is not there
            return ""
        return f"{suspect.program} {signatures.of(self.output)[-1]}"

    @property
    def is_bad_usage(self) -> bool:
        return any(map(runners.says_bad_usage, self.output.split("\n")[:4]))

    def rerun_in(self, run: outcomes.Run) -> Call | None:
        """The step that failed, if another line runs it again."""
        if not self.suspects:
            return None
        suspect = self.suspects[-1]
        for call in run.calls:
            if call.folder == suspect.folder and plain_words(call) == plain_words(suspect):
                return suspect
        return None

    def cure(self, call: Call, steps: list[str], worked: Entry) -> Cure:
        """The cure of one of this line's steps."""
        return Cure(
            kind="command",
            causes=signatures.of(self.output),
            error=text.one_line(error_text.most_telling(self.output), 140),
            program=call.program,
            folder=call.folder,
            failed=call.step.text,
            steps=steps,
            time=worked.time,
        )


def _suspects(run: outcomes.Run, output: str) -> list[Call]:
    """The steps of which one failed."""
    if run.failing_checks:
        return run.failing_checks
    named_in_output = [call for call in run.calls if f"\n{call.program}: " in f"\n{output}"]
    doing_something = [call for call in run.calls if call.program not in programs.READERS]
    return named_in_output or doing_something or run.calls[:1]


def plain_words(call: Call) -> list[str]:
    """A call's words, without those that change only how much it says. To a look, as in `grep -v`, they matter."""
    if call.role == "look":
        return list(call.step.words)
    return [word for word in call.step.words if word not in QUIET_FLAGS]
