"""The commands, grouped by subject. `mb NAME` is the function `NAME_command`."""
