"""Backup, restore, removal and the erasure of a person."""
