def shorten(row: dict[str, str]) -> dict[str, str]:
    return {"url": row["url"], "opening": row["text"][:80]}
