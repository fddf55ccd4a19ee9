"""The adjudication queue, the decision page of one item, and the discussion page."""
