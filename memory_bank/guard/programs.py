"""Common programs, by what they do with their arguments."""

SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "csh", "tcsh")
DOWNLOADERS = ("curl", "wget")
# Their first operand is a pattern or a script, unless a flag gives it. With each, the flags that take a value.
SCRIPTED = {
    **dict.fromkeys(("grep", "egrep", "fgrep"), "-e -f -A -B -C -m --regexp --file --include --exclude --exclude-dir"),
    "rg": "-e -f -A -B -C -m -g -t -T --regexp --file --glob --type",
    "sed": "-e -f --expression --file",
    "awk": "-f -F -v",
    "jq": "-f",
}
VIEWERS = (
    *("cat", "tac", "less", "more", "head", "tail", "bat", "nl", "sort", "uniq", "cut", "diff", "strings"),
    *("base64", "xxd", "od", "hexdump", "source", "."),
)
COPIERS = ("cp", "mv", "install", "rsync", "scp", "ln")
REMOVERS = ("rm", "unlink", "shred", "trash", "rimraf")
OPERAND_WRITERS = ("tee", "sponge", "truncate", "touch")

READERS = frozenset((*SCRIPTED, *VIEWERS, *COPIERS, "dd"))
DELETERS = frozenset((*REMOVERS, "find"))
WRITERS = frozenset((*DELETERS, *COPIERS, *OPERAND_WRITERS, *DOWNLOADERS, "sed", "perl", "dd"))
