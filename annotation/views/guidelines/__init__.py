"""Pages that display and edit guidelines."""
