"""Benchmarks. `./ops/bench --help` lists them, and docs/performance.md has the method."""
