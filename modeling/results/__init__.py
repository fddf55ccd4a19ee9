"""Renders a report as tables, figures and files, identically on a server and on a cluster."""
