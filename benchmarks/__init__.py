"""Benchmarks. Each module runs with `python -m benchmarks.<name>` and prints a Markdown table."""
