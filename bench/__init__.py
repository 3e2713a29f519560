"""Benchmarks. Run one as `python -m bench.<name>` from the top, or all as `python -m bench`."""
