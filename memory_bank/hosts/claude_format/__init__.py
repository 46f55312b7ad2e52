"""The hook format that Claude Code and Codex share. It is no host itself."""
