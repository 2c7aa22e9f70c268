"""Actors, channels, rounds, checkpoints, counters and workers."""
