"""Files and databases that hold tables."""
