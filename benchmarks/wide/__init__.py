"""Benchmarks every page, API route and command, on real and generated projects."""
