"""Which pings are kept, and how the feed reports."""
