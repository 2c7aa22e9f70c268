"""Classic mode: the algorithm as Brin published it."""
