"""The `sql` operator: one query over whole rounds, run by DuckDB."""
