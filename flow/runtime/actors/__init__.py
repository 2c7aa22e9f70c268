"""The tasks that drive operators through their rounds."""
