"""The algorithms behind the operators, over arrays and frames."""
