"""The `extract` operator: fields, tables and schema.org items, picked from pages and from JSON."""
