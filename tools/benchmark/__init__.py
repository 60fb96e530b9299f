"""Measures rlgraph beside other trainers. Run `python -m tools.benchmark --help`."""
