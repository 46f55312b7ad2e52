"""Finding memories, and knowing whether they still hold."""
