"""Archives and saved pages."""
