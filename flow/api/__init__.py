"""Build, run and read flows from Python."""
