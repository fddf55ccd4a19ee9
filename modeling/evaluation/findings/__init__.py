"""The analyses that individual recipes add to the scores that every report has."""
