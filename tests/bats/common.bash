# shellcheck shell=bash
# A temporary HOME, and hooks fired by the commands that hooks.json holds.

repo=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)

setup() {
    export HOME=$BATS_TEST_TMPDIR/home
    mkdir -p "$HOME/.cursor" "$BATS_TEST_TMPDIR/project"
    cd "$BATS_TEST_TMPDIR/project" || return
}

scrubbed() {
    env -i HOME="$HOME" PATH=/usr/local/bin:/usr/bin:/bin "$@"
}

mb() {
    scrubbed PYTHONPATH="$repo" "$repo/.venv/bin/python" -P -m memory_bank "$@"
}

# Prints a Python expression over `hooks`, the table in hooks.json.
query() {
    "$repo/.venv/bin/python" -c "import json, sys; hooks = json.load(open(sys.argv[1]))['hooks']; print($1)" \
        "$HOME/.cursor/hooks.json"
}

# fire EVENT CHAT [MORE JSON FIELDS]
fire() {
    local payload="{\"conversation_id\": \"$2\", \"workspace_roots\": [\"$PWD\"]${3:+, $3}}"
    (cd "$HOME/.cursor" && scrubbed sh -c "$(query "hooks['$1'][-1]['command']")" <<<"$payload")
}
