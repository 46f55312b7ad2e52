#!/usr/bin/env bats

load common

@test "install wires ten tagged commands that run the bundle's entrypoints" {
    mb install
    [ "$(query "sum(entry['_mb_owned'] is True for rows in hooks.values() for entry in rows)")" = 10 ]
    bundle=$HOME/.cursor/skills/memory-bank
    for event in $(query "*hooks"); do
        [ "$(query "hooks['$event'][0]['command']")" = "MB_AGENT=cursor '$bundle/.runtime/python' -I -S '$bundle/hooks/$event.py'" ]
        [ -f "$bundle/hooks/$event.py" ]
    done
}

@test "install copies no script into the hooks folder, and the bundle holds one skill" {
    mb install
    [ ! -e "$HOME/.cursor/hooks" ]
    [ "$(find "$HOME/.cursor/skills/memory-bank" -name SKILL.md | wc -l)" -eq 1 ]
    [ -f "$HOME/.cursor/skills/mb/SKILL.md" ]
}

@test "uninstall restores hooks.json and removes the skills, but not the bank" {
    echo '{"version":1,"hooks":{"stop":[{"command":"./chime.sh"}]}}' | tee original >"$HOME/.cursor/hooks.json"
    mb install
    mb init --storage global
    mb uninstall
    cmp original "$HOME/.cursor/hooks.json"
    [ ! -e "$HOME/.cursor/skills" ]
    [ -f "$(echo "$HOME"/.cursor/memory-bank/projects/*/.memory-bank/progress.md)" ]
}

@test "a registry bank reaches the chat" {
    mb install
    mb init --storage global
    mb task add 'Oil the hinges'
    run fire sessionStart one
    [ "$status" -eq 0 ]
    [[ $output == *'MEMORY BANK: ACTIVE'*'Oil the hinges'* ]]
}

@test "a chat reaches the registry bank, and the project stays empty" {
    mb install
    mb init --storage global
    fire beforeSubmitPrompt one '"prompt": "Sand the door"'
    fire sessionEnd one
    grep 'Goal: Sand the door' "$HOME"/.cursor/memory-bank/projects/*/.memory-bank/progress.md
    [ -z "$(ls -A)" ]
}
