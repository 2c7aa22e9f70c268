"""The built-in sources, by URL scheme."""
