"""Kernels that find frequent itemsets, rules and sequences."""
