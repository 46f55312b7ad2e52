"""Laying the bundle and editing hosts' configuration reversibly."""
