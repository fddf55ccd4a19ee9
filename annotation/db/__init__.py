"""Database access below the models: bulk operations, prepared queries and transactions."""
