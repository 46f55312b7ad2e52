"""Finding a bank, and reading and writing its Markdown."""
