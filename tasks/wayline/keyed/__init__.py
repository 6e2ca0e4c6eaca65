"""Keyed passes: Spark brings each key's rows together, and a kernel walks many whole keys at once."""
