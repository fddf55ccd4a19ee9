"""Every action, written once. Pages, the API, commands and workers call these."""
