"""Drafting and publishing guidelines."""
