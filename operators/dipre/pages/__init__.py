"""The stored pages: their index, their outlines, and the work that the workers do on them."""
