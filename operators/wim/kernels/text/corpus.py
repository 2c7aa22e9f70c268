"""A round's texts in an operator's state."""

import mmap
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

import flow
from operators.text.minhash import Banding
from operators.wim.kernels.text.bags import Texts, matrix, sizes_of, to_texts
from operators.wim.kernels.text.measure import WORD_METHODS, Measure


class Corpus:
    """Keeps texts as bags of terms, in files that are mapped into memory rather than read."""

    def __init__(self, state: flow.State, name: str, measure: Measure) -> None:
        self._state = state
        self._name = name
        self._measure = measure
        self._types: dict[str, DTypeLike] = {
            **dict.fromkeys(["ids", "sizes", "terms", "band_sizes", "bands"], "<i8"),
            "counts": "<u4" if measure.method in WORD_METHODS else "u1",
            "prints": "<u8",
        }

    def __len__(self) -> int:
        return self._segment("ids").size // 8

    def append(self, ids: pl.Series, texts: pl.Series) -> None:
        banding = Banding.kept_in(self._state, self._measure.threshold) if self._measure.banded else None
        for piece in to_texts(ids, texts, self._measure, banding):
            bags = piece.bags
            self._write(ids=piece.ids, prints=piece.prints, sizes=sizes_of(bags), terms=bags.indices, counts=bags.data)
            if piece.bands is not None:
                self._write(band_sizes=sizes_of(piece.bands), bands=piece.bands.indices)

    def texts(self) -> Texts:
        maps: list[mmap.mmap] = []

        def read(part: str) -> NDArray[Any]:
            segment = self._segment(part)
            if not segment.size:
                return np.zeros(0, self._types[part])
            with segment.path.open("rb") as file:
                maps.append(mmap.mmap(file.fileno(), segment.size, access=mmap.ACCESS_READ))
            return np.frombuffer(maps[-1], self._types[part])

        def release() -> None:
            for mapped in maps:
                mapped.madvise(mmap.MADV_DONTNEED)

        bags = matrix(read("sizes"), read("terms"), read("counts"))
        bands = matrix(read("band_sizes"), read("bands")) if self._measure.banded else None
        return Texts(read("ids"), bags, read("prints"), bands, release)

    def clear(self) -> None:
        for part in self._types:
            self._state.drop_segment(f"{self._name}.{part}")

    def _write(self, **parts: NDArray[Any]) -> None:
        for part, values in parts.items():
            if len(values):
                self._segment(part).append(np.ascontiguousarray(values, self._types[part]).data)

    def _segment(self, part: str) -> flow.Segment:
        return self._state.segment(f"{self._name}.{part}")
