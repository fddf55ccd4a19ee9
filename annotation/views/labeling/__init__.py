"""The labeling screen and its endpoints."""
