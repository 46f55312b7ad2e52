"""The authorities that may sign an upstream's certificate."""

import os
import ssl

from memory_bank.errors import MemoryBankError


def context(bundle: str, project: str) -> ssl.SSLContext | bool:
    """What `httpx2` takes as `verify`. `bundle` is PEM text or a file of it; without one, the system's are used."""
    if not bundle:
        return True
    is_text = "-----BEGIN" in bundle
    path = os.path.join(project, os.path.expanduser(bundle))
    try:
        if is_text:
            return ssl.create_default_context(cadata=bundle)
        return ssl.create_default_context(cafile=path)
    except (OSError, ValueError, TypeError):
        name = "that was given" if is_text else path
        raise MemoryBankError(f"the CA bundle {name} cannot be read; give a file of PEM certificates") from None
