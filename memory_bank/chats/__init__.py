"""What happened in each chat: the journals that hooks write, and the records that they are merged into."""
