"""One policy for shell commands, files and MCP tools, with approvals and an audit log.

A hook runs before every tool call, and most calls meet no rule. So `policy`, `decide` and `screen` import the other
modules only once there is a file to read or a call to examine, and the names that they all share are kept here.
"""

from typing import Literal

Mode = Literal["allow", "ask", "deny"]
MODES: tuple[Mode, ...] = ("allow", "ask", "deny")  # from loosest to strictest
RISKS = ("low", "medium", "high")
BUILTINS = {
    "wipe": "deleting /, your home folder or the bank",
    "force-push": "force-pushing or deleting the main branch",
    "pipe-to-shell": "piping a download into a shell or an interpreter",
    "progress-log": "dropping existing entries from progress.md",
    "self-approval": "an agent approving its own calls, or changing a policy or an instruction's denial",
}
