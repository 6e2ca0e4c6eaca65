"""Turns the files that users have into typed Arrow batches and layers."""
