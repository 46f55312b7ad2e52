"""The policy that `mb policy init` writes."""

import os

from memory_bank import files
from memory_bank.errors import MemoryBankError

TEXT = """\
// What coding agents must ask about, and what they may not do. Change it as you like.
// `mb policy check` validates this file, and `mb policy test 'git reset --hard'` explains a decision.
// Deny beats ask, and ask beats allow. To make an exception to a rule, use its "except".
{
  "permissions": {
    // These discard work that was never committed, which git cannot bring back.
    "ask": [
      "Shell(git reset --hard)",
      "Shell(git checkout --)", // a checkout of paths, with or without the --
      "Shell(git checkout --force)",
      "Shell(git checkout --patch)",
      "Shell(git checkout -p)",
      "Shell(git switch --force)",
      "Shell(git switch --discard-changes)",
      "Shell(git restore --worktree)",
      "Shell(git stash drop)",
      "Shell(git stash clear)",
      "Shell(git rm --force)",
      "Shell(git worktree remove --force)",
      "Shell(git checkout-index --force)",
      "Shell(git submodule deinit --force)"
    ],
    // Files that hold secrets. **/ means in any folder, outside the project too.
    "deny": [
      "Read(**/.dev.vars)",
      "Read(**/.netrc)",
      "Read(**/.pgpass)",
      "Read(**/.git-credentials)",
      "Read(**/*.p12)",
      "Read(**/*.pfx)",
      "Read(**/*.tfstate)",
      "Read(**/*.tfstate.backup)",
      "Read(**/id_rsa)",
      "Read(**/id_ecdsa)",
      "Read(**/id_ed25519)",
      "Read(~/.aws/credentials)",
      "Read(~/.config/gh/hosts.yml)",
      "Read(~/.docker/config.json)",
      "Read(~/.kube/config)",
      "Read(~/.npmrc)",
      "Read(~/.pypirc)"
    ]
  },
  "rules": [
    {
      "action": "Shell(git restore)",
      "except": ["Shell(git restore --staged)"], // this only unstages
      "mode": "ask",
      "reason": "this discards uncommitted changes"
    },
    {
      "action": "Shell(git clean --force)",
      "except": ["Shell(git clean -n*)", "Shell(git clean -fdn*)", "Shell(git clean --dry-run)"],
      "mode": "ask",
      "reason": "this deletes files that git does not track"
    },
    {
      "action": "Read(**/*.env)",
      "except": [
        "Read(**/*example.env)", "Read(**/*sample.env)", "Read(**/*template.env)",
        "Read(**/process.env)", "Read(**/import.meta.env)", // names in code, which a tool may be asked about
        "Read(**/.env/bin)", "Read(**/.env/lib)" // a Python environment of that name
      ],
      "mode": "deny",
      "reason": "this file may hold secrets; read its example, or ask the user"
    },
    {
      "action": "Read(**/.env.*)",
      "except": [
        "Read(**/.env*.example*)", "Read(**/.env*.sample*)", "Read(**/.env*.template*)", "Read(**/.env*.dist)",
        "Read(**/.env.defaults)", "Read(**/.env.schema)"
      ],
      "mode": "deny",
      "reason": "this file may hold secrets; read its example, or ask the user"
    },
    {
      "action": "Read(**/*.pem)",
      "except": ["Read(**/cert.pem)", "Read(**/cacert.pem)", "Read(**/fullchain.pem)", "Read(**/public.pem)"],
      "mode": "deny",
      "reason": "this file may hold a private key"
    },
    {"action": "Read(**/*.key)", "mode": "deny", "reason": "this file may hold a private key"},
    {
      "action": "Read(~/.ssh/*)",
      "except": ["Read(~/.ssh/*.pub)", "Read(~/.ssh/config)", "Read(~/.ssh/known_hosts)"],
      "mode": "deny",
      "reason": "this file may hold a private key"
    }
  ]
}
"""


def write(path: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if not files.create(path, TEXT, mode=0o666):
        raise MemoryBankError(f"{path} exists, and was left as it is; `mb policy init --print` shows the starter")
