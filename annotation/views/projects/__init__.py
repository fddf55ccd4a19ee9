"""Pages that create, configure and delete projects."""
