"""Everyday operators on rows."""
