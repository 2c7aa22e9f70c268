"""A small web of book sites, and the spec that `flow demo` runs over it."""
