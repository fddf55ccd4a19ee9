"""Projects, their members and their credentials."""
