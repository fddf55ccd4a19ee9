"""Agreement statistics, computed with NumPy. This package does not access the database."""
