"""Upgrades, health checks and cleanup."""
