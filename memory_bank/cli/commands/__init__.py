"""One module a command, each offering `command`."""
