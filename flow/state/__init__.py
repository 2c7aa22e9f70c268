"""What survives a kill: one SQLite database and append-only segments."""
