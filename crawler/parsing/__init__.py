"""From an answer to a document, by its media type."""
