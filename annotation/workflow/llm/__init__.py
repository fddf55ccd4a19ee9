"""A language model as an annotator."""
