from pathlib import Path

import polars as pl

import flow


class Read(flow.Operator):
    """Reads a file as one round."""

    class Options(flow.Options):
        path: flow.ExistingPath
        """The file."""
        format: str | None = None
        """By default, what the extension says."""
        number_rows: bool = False
        """Give rows without an `id` one, counted from 1."""

    options: Options
    ports = ()

    def plan(self, plan: flow.Plan) -> None:
        rows = _load(self.options.path, self.options.format)
        is_link = {"start", "end"} <= set(rows.columns)
        numbered = "id" not in rows and not is_link
        self._rows = rows.with_row_index("id", 1).cast({"id": pl.Int64}) if numbered else rows
        hidden = frozenset({"id"} if numbered and not self.options.number_rows else ())
        references = {} if is_link else {"id": f"{self.name}.main"}
        plan.output("main", flow.Shape(self._rows.schema, hidden, references=references))

    def start_round(self) -> None:
        self.state.put("row", 0)

    def work(self) -> bool:
        row: int = self.state.get("row")
        self.emit(self._rows.slice(row, 50_000).select(self.wanted()))
        self.state.put("row", min(row + 50_000, self._rows.height))
        return row + 50_000 < self._rows.height


def _load(path: Path, format: str | None) -> pl.DataFrame:
    if path.is_dir():
        from crawler.page import parse_page

        files = sorted(path.rglob("*.htm*"))
        pages = [parse_page(f"http://folder/{file.relative_to(path)}", file.read_bytes(), "text/html") for file in files]
        return pl.DataFrame(
            {"url": [str(file.relative_to(path)) for file in files]}
            | {name: [getattr(page, name) for page in pages] for name in ("title", "text", "html")}
        )
    match format or path.suffix[1:]:
        case "csv":
            return pl.read_csv(path, infer_schema_length=None)
        case "tsv":
            return pl.read_csv(path, separator="\t", infer_schema_length=None)
        case "jsonl":
            return pl.read_ndjson(path, infer_schema_length=None)
        case "parquet":
            return pl.read_parquet(path)
    return pl.DataFrame({"text": path.read_text().splitlines()})
