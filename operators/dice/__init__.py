"""DICE: words that occur together unusually often."""
