"""What a running flow says about itself: its counters and its health."""
