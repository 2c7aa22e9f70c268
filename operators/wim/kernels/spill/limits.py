MEMORY = 128_000_000
"""The most bytes of rows that one operator works on at a time. Hash tables and copies take a few times as much."""

SEEN_KEYS = 250_000
"""How many groups a count whose result is not read passes on as they come. Later ones wait for the round's end."""
