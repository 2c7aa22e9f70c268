"""The built-in sinks, to which committed rounds are delivered from the queue."""
