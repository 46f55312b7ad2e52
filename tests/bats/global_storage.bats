#!/usr/bin/env bats
# Global storage: a bank outside the project is both read and written by the hooks.

load common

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
