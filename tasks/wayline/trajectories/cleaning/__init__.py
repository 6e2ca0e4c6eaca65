"""Which rows are kept, and how well each object was tracked."""
