"""The relations that Materialize has made permanent."""
