"""One driver per tool. Each implements `base.ToolDriver`."""
