"""Times that another machine stated. Nothing can have happened after the file that tells of it arrived here."""

import os
from contextlib import suppress

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError

FOLDER = "arrivals"


def believable(bank: Bank, path: str, stated: float) -> float:
    """Cap a timestamp from another machine's clock at the time when its file first arrived here.

    Each checkout writes the file anew, so the first arrival is remembered in the private folder.
    """
    moment = files.no_later_than_written(path, stated)
    name = f"{os.path.basename(path)[:150]}.{stated:.0f}"
    with suppress(MemoryBankError, OSError, ValueError):  # in a sandbox, the file's own time has to do
        if remembered := files.read_text(bank.private_file(FOLDER, name)):
            return float(remembered)
        if moment < stated and not bank.awaits_init:
            files.create(os.path.join(bank.private_dir(FOLDER), name), str(moment))
    return moment
