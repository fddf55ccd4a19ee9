"""Label schemes and the guidelines that explain them. This package does not import Django."""
