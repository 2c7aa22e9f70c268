"""In a worker: from a lease of URLs to their answers."""
