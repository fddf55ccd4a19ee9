"""Statistics that compare groups of annotators. The sampling unit is the annotator, never the judgment."""
