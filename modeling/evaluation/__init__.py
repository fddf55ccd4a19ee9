"""Metrics, slices, significance tests and findings."""
