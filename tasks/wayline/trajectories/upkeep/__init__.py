"""What `remove` and `erase` do to the dates that stay."""
