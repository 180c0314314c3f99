"""Benchmarks on real data, each run as ``python -m benchmarks.<name>``."""
