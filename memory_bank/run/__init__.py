"""Carrying out plans: one engine, and two executors that do a stage's work."""
