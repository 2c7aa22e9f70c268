"""Names in SQLite statements."""


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
