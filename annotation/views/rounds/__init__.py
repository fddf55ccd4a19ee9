"""Pages that create and manage rounds."""
