"""The Export and Release pages, and their downloads."""
