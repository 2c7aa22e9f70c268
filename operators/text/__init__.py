"""Words, shingles and signatures."""
