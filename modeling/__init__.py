"""Trains classifiers on a snapshot's votes and scores them by reason. It does not depend on Django."""
