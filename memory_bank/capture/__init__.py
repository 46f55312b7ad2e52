"""Journals of events, and the session records that they fold into."""
