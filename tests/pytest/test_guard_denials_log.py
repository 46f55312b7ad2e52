"""Which patches the built-in denial for the log lets through."""

import pytest

from memory_bank.guard import denials
from support.machine import write


@pytest.mark.parametrize(
    ("body", "drops"),
    [
        ("*** Update File: bank/progress.md\n@@\n - one\n+- two", False),
        ("*** Update File: bank/progress.md\n@@\n-- one\n+- one\n+- two", False),
        ("*** Update File: other.md\n@@\n-- one", False),
        ("*** Add File: bank/progress.md\n+- one\n+- two", False),
        ("*** Update File: bank/progress.md\n@@\n-- one", True),
        ("*** Add File: bank/progress.md\n+- two", True),
        ("*** Delete File: bank/progress.md", True),
        ("*** Update File: bank/progress.md\n*** Move to: old.md", True),
        ("*** Update File: other.md\n*** Move to: bank/progress.md", True),
    ],
)
def test_a_patch_may_only_add_to_the_log(tmp_path, body, drops):
    log = write(tmp_path / "progress.md", "# Progress\n\n- one\n")
    assert denials.drops_log_entries(str(log), {"input": f"*** Begin Patch\n{body}\n*** End Patch\n"}) is drops
