"""Operators that take data out of pages."""
