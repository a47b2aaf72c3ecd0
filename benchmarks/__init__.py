"""Speed against other tools, each as a ratio on the same data in one run: ``python -m benchmarks``."""
