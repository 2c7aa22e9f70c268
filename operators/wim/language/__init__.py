"""The .wim language, which compiles to the same spec as TOML."""
