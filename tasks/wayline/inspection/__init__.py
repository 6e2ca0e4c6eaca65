"""Looks at the files that a user has, and drafts the dataset file for them."""
