"""Backing up and restoring an entire installation."""
