"""An example of each built-in operator, which `flow operators` shows."""
