"""DIPRE: a table grown from a few examples."""
