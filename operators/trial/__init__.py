"""The `flow try` command: one operator, and what feeds it, run on a few pages in a state that is thrown away."""
