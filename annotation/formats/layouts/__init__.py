"""The layouts in which a table holds its judgments, one module each."""
