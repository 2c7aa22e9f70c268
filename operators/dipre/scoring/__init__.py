"""From all that the patterns read to what is believed."""
