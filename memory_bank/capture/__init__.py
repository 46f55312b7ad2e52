"""Journals of events, and the session records that they are merged into."""
