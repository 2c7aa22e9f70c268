"""How batches get from one operator to the next."""
