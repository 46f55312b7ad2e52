#!/usr/bin/env bats
# The Cursor adapter: what installing adds to hooks.json, and what uninstalling leaves.

load common

# Gives the user a hook of their own, and keeps a copy of the file as ./original.
own_hook() {
    echo '{"version":1,"hooks":{"stop":[{"command":"./chime.sh"}]}}' | tee original >"$HOME/.cursor/hooks.json"
}

@test "install adds ten tagged hooks beside the user's, and a second install changes nothing" {
    own_hook
    mb install
    [ "$(query "sum(entry.get('_mb_owned') is True for rows in hooks.values() for entry in rows)")" = 10 ]
    [ "$(query "hooks['stop'][0]")" = "{'command': './chime.sh'}" ]
    cp "$HOME/.cursor/hooks.json" first
    mb install
    cmp first "$HOME/.cursor/hooks.json"
}

@test "uninstall restores hooks.json and removes the skills, but not the bank" {
    own_hook
    mb install
    mb init --storage global
    mb uninstall
    cmp original "$HOME/.cursor/hooks.json"
    [ ! -e "$HOME/.cursor/skills" ]
    [ -f "$(echo "$HOME"/.cursor/memory-bank/projects/*/.memory-bank/progress.md)" ]
}

@test "uninstall keeps a hook that the user added after installing" {
    mb install
    edited=$(query "json.dumps({'version': 1, 'hooks': hooks | {'workspaceOpen': [{'command': './open.sh'}]}})")
    echo "$edited" >"$HOME/.cursor/hooks.json"
    mb uninstall
    [ "$(query hooks)" = "{'workspaceOpen': [{'command': './open.sh'}]}" ]
}
