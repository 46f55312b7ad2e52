import sys

sys.path.insert(0, __file__.rpartition("hooks")[0])

from memory_bank.runtime.dispatch import main

main("subagentStart")
