import errno


class MemoryBankError(Exception):
    """An expected failure. The message is one line that names the cause and the fix."""


def explain(error: MemoryBankError | OSError) -> str:
    """Return one line for a user or a model, with the fix where the system's own words give none."""
    if not isinstance(error, OSError):
        return " ".join(str(error).split("\n"))
    cause = error.strerror or str(error)
    if error.filename:
        cause = f"{error.filename}: {error.strerror}"
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return (
            f"{cause}; if this shell is sandboxed, use the memory-bank MCP tools, run the command outside the sandbox, "
            "or add the bank to additionalReadwritePaths in sandbox.json; otherwise check the permissions"
        )
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"{cause}; free some disk space"
    return cause
