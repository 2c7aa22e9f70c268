"""What a `write`'s path names, and the two ways in which its rounds get there: as files, or through a sink."""
