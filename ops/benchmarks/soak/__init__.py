"""Benchmarks on an aged ledger: an hour of mixed load, and the time that each feature takes."""
