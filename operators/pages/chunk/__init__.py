"""The `chunk` operator: a text cut into pieces that can each be read alone."""
