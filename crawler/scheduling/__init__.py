"""What to ask for, and when."""
