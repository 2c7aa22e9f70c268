"""Matching, grouping and reordering of more rows than fit in memory."""
