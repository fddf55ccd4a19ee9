"""Exports of a layer as tables, and releases of a project as a dataset."""
