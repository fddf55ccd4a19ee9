"""Checks that compare a table's data with the way it would be read, so that no file is silently misread."""
