"""Kernels that compare texts: shingles, MinHash and the word index."""
