"""The `mb` command."""
