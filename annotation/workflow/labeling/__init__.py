"""Claiming items and saving judgments."""
