"""The formats that `write` makes, and how a round reaches each."""
