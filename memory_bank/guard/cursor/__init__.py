"""Exporting the policy to Cursor's own permission files, and checking those files."""
