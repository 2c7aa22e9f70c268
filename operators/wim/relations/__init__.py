"""Rows seen as relations: their families, and the attributes that they own or inherit."""
