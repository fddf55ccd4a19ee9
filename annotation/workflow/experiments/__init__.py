"""Experiments: their lifecycle, snapshots, runs, scores and result files."""
