"""The crawler and its operator."""
