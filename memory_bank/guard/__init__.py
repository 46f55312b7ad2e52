"""One policy for shell commands, files and MCP tools, with approvals and an audit log.

A hook runs before every tool call, and most calls meet no rule. So `policy` and `decide` import the other modules
only once there is a file to read or a call to examine, and the names that they all share are kept here.

A call goes from `decide` to `bash`, `powershell` or `tool_arguments`, which split it into acts. `matching` and
`denials` judge each act, `approvals` applies the user's answers, and `audit` records the outcome.
"""

from __future__ import annotations

from memory_bank.events import Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    Mode = Literal["allow", "ask", "deny"]
else:
    Mode = str

POLICY_FILE = "policy.json"
TRUST_FOLDER = "trusted"  # this and the next are in the state folder
APPROVALS_FOLDER = "approvals"
MODES: tuple[Mode, ...] = ("allow", "ask", "deny")  # from loosest to strictest
RISKS = ("low", "medium", "high")
BUILTINS = {
    "wipe": "deleting /, your home folder or the bank",
    "force-push": "force-pushing or deleting the main branch",
    "pipe-to-shell": "piping a download into a shell or an interpreter",
    "progress-log": "dropping existing entries from progress.md",
    "self-approval": "an agent approving its own calls, or changing a policy or an instruction's denial",
}


class Decision(Value):
    """What the policy says of a call, or of one act in it. Every field is empty where no rule matches.

    `rule` and `reason` may be a cloned bank's words: tell them to a model through `wording`.
    """

    def __init__(
        self,
        mode: Literal["", "allow", "ask", "deny"] = "",
        rule: str = "",
        reason: str = "",
        source: Literal["", "user", "bank", "built-in", "own-instruction", "saved-instruction"] = "",
        fault: str = "",
        questions: tuple[tuple[str, str], ...] = (),
    ) -> None:
        self.mode = mode
        self.rule = rule
        self.reason = reason
        self.source = source
        self.fault = fault  # what broke in the guard, so that part of the call went unchecked
        self.questions = questions  # of a whole call: each rule that asks, with the file or host concerned

    @property
    def is_asked_each_time(self) -> bool:
        """Return True if no grant can cover the call.

        Where a built-in asks, it cannot tell what the call does, and that may differ next time.
        """
        return any(rule.startswith("built-in:") for rule, _ in self.questions)
