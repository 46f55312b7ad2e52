"""Reversible edits of other tools' configuration files."""
