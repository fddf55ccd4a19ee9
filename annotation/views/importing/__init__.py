"""The import pages: upload, preview, import and undo."""
