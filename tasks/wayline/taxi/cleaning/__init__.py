"""Which trips are kept."""
