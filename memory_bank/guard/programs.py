"""Common programs, by what they do with their arguments."""

SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "csh", "tcsh")
WINDOWS_SHELLS = ("pwsh", "powershell", "cmd")
DOWNLOADERS = ("curl", "wget")
_SEARCH_VALUED = "-e -f -A -B -C -m --regexp --file --max-count --context --after-context --before-context"
# Their first operand is a pattern or a script, unless a flag gives it. With each, the flags that take a value.
SCRIPTED = {
    **dict.fromkeys(("grep", "egrep", "fgrep"), f"{_SEARCH_VALUED} --include --exclude --exclude-dir"),
    "rg": f"{_SEARCH_VALUED} -g -t -T -M -r --glob --iglob --type --type-not --color --max-depth --replace --sort",
    "sed": "-e -f --expression --file",
    "awk": "-f -F -v",
    "jq": "-f",
}
VIEWERS = (
    *("cat", "tac", "less", "more", "head", "tail", "bat", "nl", "sort", "uniq", "cut", "diff", "strings"),
    *("base64", "xxd", "od", "hexdump", "source", "."),
)
GIT_VIEWERS = ("show", "cat-file")  # subcommands that print a stored file, as in `git show HEAD:a`
COPIERS = ("cp", "mv", "install", "rsync", "scp", "ln")
REMOVERS = ("rm", "unlink", "shred", "trash", "rimraf")
MIRRORS = ("rsync", "rclone")
OPERAND_WRITERS = ("tee", "sponge", "truncate", "touch")

READERS = frozenset((*SCRIPTED, *VIEWERS, *GIT_VIEWERS, *COPIERS, *DOWNLOADERS, "dd", "rtk"))  # `rtk read` is `cat`
DELETERS = frozenset((*REMOVERS, *MIRRORS, "find"))
WRITERS = frozenset((*DELETERS, *COPIERS, *OPERAND_WRITERS, *DOWNLOADERS, "sed", "perl", "dd"))
