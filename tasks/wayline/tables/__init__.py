"""The contract of each table that a step writes."""
