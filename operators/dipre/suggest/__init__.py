"""Tables found without examples, for `flow suggest` and the dashboard."""
