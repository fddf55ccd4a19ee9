"""The agreement pages. Each shows one selection of judgments, identified by its query string."""
