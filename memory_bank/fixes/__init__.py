"""Errors that came before, and what cured them."""
