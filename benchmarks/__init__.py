"""Benchmarks: `./wayline bench [NAME]...`. Each module has `measure(bench)`, and is named in __main__.py."""
