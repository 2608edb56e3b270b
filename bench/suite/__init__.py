"""The benchmarks that bench/run runs. docs/performance.md describes their method."""
