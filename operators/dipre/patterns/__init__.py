"""Templates and their columns: how they are found, named by the examples, and read. All of it runs in the workers."""
