"""The whole command line, for a program that calls it."""

from wayline.cli.commands import COMMANDS, build, main

__all__ = ["app", "main"]

app = build(COMMANDS)
