"""Importing files into a project: planning, storing and undoing."""
