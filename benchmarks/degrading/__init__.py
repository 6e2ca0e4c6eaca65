"""Harms real sets as real sources do. `trial` serves any kind, and each kind has a module with its sets and harms."""
