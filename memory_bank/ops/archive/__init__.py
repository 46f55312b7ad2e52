"""The private memory as one file: `mb export` writes it, and `mb import` merges it into another clone."""
