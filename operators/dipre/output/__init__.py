"""What is believed, as the rows of each output."""
