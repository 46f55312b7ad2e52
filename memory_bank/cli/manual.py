"""What the help adds to a command's own docstring and options: its group, its line in the list, and examples.

The list is drawn from here so that `mb --help` imports no command.
"""

GROUPS = {
    "See the memory": {
        "status": "Show the bank, the last chat, open work and what is stale",
        "recall": "Search the bank and past chats",
        "list": "List chats, notes, instructions, tasks, ideas, ADRs, plans or failures",
        "show": "Print a memory whole, by its id",
        "why": "Show the chats, decisions and commits behind some code",
        "context": "Print what a new chat here would be told",
        "told": "Show what a past chat was told",
        "view": "Open the memory as a page",
    },
    "Add to it": {
        "remember": "Keep a standing instruction",
        "learn": "Print your past sentences, to draw instructions from",
        "note": "Keep a decision, lesson or fact",
        "task": "Keep the checklist",
        "idea": "Keep ideas in the backlog",
        "adr": "Keep architecture decision records",
        "log": "Add to the log, or show its latest entries",
        "done": "Store a summary of the current chat",
    },
    "Keep it true": {
        "check": "List memories whose code has changed, moved or gone",
        "confirm": "Say that a note still holds, or that an instruction is yours",
        "edit": "Correct a memory in your editor",
        "forget": "Remove a chat, a note or an instruction",
    },
    "Carry out plans": {
        "plan": "Start a plan",
        "run": "Carry out plans with parallel agents",
        "verify": "Run a plan's checks and list its open items",
    },
    "Guard agents": {
        "policy": "Start, try, check, trust and export the policy",
        "approvals": "List and answer the calls that wait for you",
        "audit": "Show what was allowed, asked and denied",
        "gate": "Put the policy in front of an MCP server",
    },
    "Set up": {
        "install": "Wire the hooks and the MCP server, or upgrade them",
        "init": "Give this project a bank",
        "import": "Bring in past chats, or an archive",
        "export": "Write the private memory to an archive",
        "config": "Show or change the settings",
        "doctor": "Check the hooks and this project's bank",
        "demo": "Play two chats in a temporary project",
        "hook": "Try the hooks, with your own handlers",
        "mcp": "Serve the bank as MCP tools",
        "completion": "Print a shell completion script",
        "uninstall": "Unwire the hooks and put back what they replaced",
    },
}

# By what follows `mb`. A group with no entry of its own shows the first example of each sub-command.
EXAMPLES = {
    "": ["mb init", "mb recall why we left Redis", "mb remember 'Open pull requests as drafts'"],
    "adr": ["mb adr 'Use Postgres' --context 'Orders need transactions' --decision 'One Postgres for all services'"],
    "approvals approve": ["mb approvals approve 3f9a1c2e", "mb approvals approve 3f9a1c2e --hour"],
    "approvals deny": ["mb approvals deny 3f9a1c2e"],
    "approvals list": ["mb approvals list", "mb approvals list --all"],
    "approvals revoke": ["mb approvals revoke 3f9a1c2e", "mb approvals revoke --all"],
    "audit": ["mb audit --here --since 2h", "mb audit --decision deny"],
    "check": ["mb check", "mb check --json"],
    "completion": ['eval "$(mb completion bash)"', "mb completion fish | source"],
    "config": ["mb config", "mb config auto_capture strict", "mb config session_capture off --user"],
    "confirm": ["mb confirm retries-back-off"],
    "context": ["mb context", "mb context --instructions"],
    "demo": ["mb demo"],
    "doctor": ["mb doctor", "mb doctor --fix"],
    "done": ["mb done --summary 'Refunds work, and their tests pass.' --next 'Handle partial refunds'"],
    "export": ["mb export ~/shop-memory.zip"],
    "forget": ["mb forget retries-back-off", "mb forget 7c1e52ab --progress"],
    "gate serve": [
        "mb gate serve --name db -- ./db-server --read-only",
        "mb gate serve --name docs --url https://docs.example.com/mcp --header-env Authorization=DOCS_AUTH",
    ],
    "gate unwrap": ["mb gate unwrap db"],
    "gate wrap": ["mb gate wrap db"],
    "hook test": ["mb hook test sessionStart", "mb hook test beforeSubmitPrompt --text 'Fix the refund test'"],
    "idea": ["mb idea 'Cache exchange rates' --priority high"],
    "import": ["mb import", "mb import --from codex", "mb import shop-memory.zip"],
    "init": ["mb init", "mb init --storage global"],
    "install": ["mb install", "mb install --agent claude-code --guard --dry-run"],
    "learn": ["mb learn", "mb learn --done"],
    "log": ["mb log", "mb log 'Released 2.4 to staging'"],
    "mcp": ["mb mcp", "mb mcp --port 8765"],
    "note": [
        "mb note 'Retries back off' --body 'The API bans faster clients.' --kind decision --file net.py::retry",
        "mb note 'Retries are capped' --body 'Five tries at most.' --supersedes retries-back-off",
    ],
    "plan": ["mb plan 'Gift cards'", "mb plan 'Rounding of totals' --type fix"],
    "policy check": ["mb policy check"],
    "policy export": ["mb policy export --dry-run"],
    "policy init": ["mb policy init", "mb policy init --print"],
    "policy test": ["mb policy test 'git push --force'", "mb policy test 'Read(.env)'"],
    "policy trust": ["mb policy trust", "mb policy trust --revoke"],
    "recall": ["mb recall why we left Redis", "mb recall 'flaky login test' --all-projects"],
    "remember": [
        "mb remember 'Open pull requests as drafts' --user",
        "mb remember 'Migrations must be reversible' --team --file db/migrations",
        "mb remember 'Use uv, never pip' --deny 'Shell(pip)'",
    ],
    "run": ["mb run gift-cards --dry-run", "mb run gift-cards --jobs 2", "mb run --status"],
    "show": ["mb show 7c1e52ab", "mb show ADR-002", "mb show status.md"],
    "task add": ["mb task add 'Handle partial refunds'"],
    "task done": ["mb task done T-003", "mb task done partial refunds"],
    "task list": ["mb task list", "mb task list --all"],
    "uninstall": ["mb uninstall --dry-run", "mb uninstall"],
    "verify": ["mb verify gift-cards", "mb verify gift-cards --branch"],
    "view": ["mb view", "mb view --output ~/memory.html"],
    "why": ["mb why src/pay.py", "mb why src/pay.py:42"],
}


def summaries() -> dict[str, str]:
    return {name: summary for group in GROUPS.values() for name, summary in group.items()}
