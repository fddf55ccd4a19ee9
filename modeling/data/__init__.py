"""Splits, targets and vote aggregation."""
