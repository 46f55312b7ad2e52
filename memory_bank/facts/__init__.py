"""Facts that chats learn and the user's standing instructions: saving them, and telling them to later chats."""
