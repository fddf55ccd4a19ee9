"""The HTML views. Each parses a request, calls the workflow and renders its result."""
