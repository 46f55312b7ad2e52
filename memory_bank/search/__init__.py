"""Finding memories: the index, queries and ranking."""
