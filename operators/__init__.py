"""The built-in operators. Each is imported only when a spec uses it."""
