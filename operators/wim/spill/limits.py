MEMORY = 128_000_000
"""The most bytes of rows that one operator works on at a time. Hash tables and copies take a few times as much."""
