def label(row):
    return {"label": f"{row['name']} ({row['maker']})"}
