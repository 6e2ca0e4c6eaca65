"""Installs the pinned runtimes into the cache. Standard library only, since it runs before anything is installed."""
