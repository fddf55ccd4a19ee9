"""Imports, exports, releases and archives as jobs of the web server."""
