"""Looking at stored relations: `flow show` and `flow search`."""
