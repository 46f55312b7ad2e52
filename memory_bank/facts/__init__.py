"""Facts that chats learn: taking them from answers, and telling them with the standing instructions."""
