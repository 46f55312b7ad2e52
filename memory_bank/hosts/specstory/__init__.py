"""SpecStory's Markdown exports of other agents' chats. It is no host: it has no hooks, and is only imported."""
