#!/usr/bin/env bats
# The global install copies no hook: every command runs an entrypoint inside the one bundle.

load common

@test "each of the ten commands runs the bundle's entrypoint" {
    mb install
    bundle=$HOME/.cursor/skills/memory-bank
    query "*(event + ' ' + rows[0]['command'] for event, rows in hooks.items()), sep=chr(10)" >commands
    [ "$(wc -l <commands)" -eq 10 ]
    while read -r event command; do
        [ "$command" = "MB_AGENT=cursor '$bundle/.runtime/python' -I -S '$bundle/hooks/$event.py'" ]
        [ -f "$bundle/hooks/$event.py" ]
    done <commands
}

@test "no script lands in the hooks folder or the project, and the bundle holds one skill" {
    mb install
    [ ! -e "$HOME/.cursor/hooks" ]
    [ -z "$(ls -A)" ]
    [ "$(find "$HOME/.cursor/skills/memory-bank" -name SKILL.md | wc -l)" -eq 1 ]
    [ -f "$HOME/.cursor/skills/mb/SKILL.md" ]
}
