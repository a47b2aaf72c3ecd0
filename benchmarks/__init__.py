"""Speed against other tools, as ratios on the same data in one run: ``python -m benchmarks``."""
