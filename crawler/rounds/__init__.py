"""Runs a round: its progress, its results, and what carries over to the next."""
