"""Training loops, models and losses."""
