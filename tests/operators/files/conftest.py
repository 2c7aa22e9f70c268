import pytest

from operators.files.reading import delimited, layout, pages, parquet, source, sqlite, text


@pytest.fixture
def saved(tmp_path):
    """Saves text or bytes as a file, and returns its path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def small_pieces(monkeypatch):
    """A file of some kilobytes is read in many pieces."""
    monkeypatch.setattr(text.Text.extend, "__defaults__", (500,))
    monkeypatch.setattr(layout, "_SAMPLE_SIZE", 500)
    for module in (delimited, pages, parquet, sqlite):
        monkeypatch.setattr(module, "PIECE_BYTES", 500)


@pytest.fixture
def all_files_large(monkeypatch, small_pieces):
    monkeypatch.setattr(source, "SURVEY_BYTES", 1000)
    monkeypatch.setattr(source, "_SAMPLE_BYTES", 1000)
