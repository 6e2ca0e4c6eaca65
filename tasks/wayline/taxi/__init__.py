"""Pooled taxi dispatch on real roads."""
