"""The commands. Each module has one of them, or one family."""
