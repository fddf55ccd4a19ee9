"""Agreement statistics as tables and figures. Pages and downloads share each definition."""
