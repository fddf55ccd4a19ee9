"""Settings, URLs, middleware, and the server and worker processes."""
