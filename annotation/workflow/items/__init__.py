"""Searching, displaying and erasing items."""
