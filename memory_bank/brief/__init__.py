"""The brief: what a new chat is told."""
