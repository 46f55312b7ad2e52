"""Measurements. Run one with `python -m benchmarks.NAME`; each exits 1 past a limit."""
