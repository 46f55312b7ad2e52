"""The user's standing instructions: learning them from chats, keeping them, and telling them."""
