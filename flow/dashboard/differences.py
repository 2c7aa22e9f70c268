"""Two versions of a text, as runs of words that were kept, removed and added."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

_CONTEXT = 160
"""The characters that are shown on each side of a change."""
_MOST_PAIRS = 4_000_000
"""Matching takes time by the product of the two lengths. Longer passages are matched by sentences first."""
_WORDS = re.compile(r"\s+|[\u3040-\u30ff\u3400-\u9fff]|[^\s\u3040-\u30ff\u3400-\u9fff]+\s*")
_SENTENCES = re.compile(r"[^.!?。\n]+[.!?。\n]*|[.!?。\n]+")

Run = tuple[str, str]


def differences(before: str, after: str) -> list[Run]:
    """Each run is "same", "removed" or "added", with its text. The middle of a long unchanged run is a "gap"."""
    runs: list[Run] = []
    for kind, text in _compare(before, after, (_WORDS, _SENTENCES)):
        if text:
            runs.append((kind, runs.pop()[1] + text if runs and runs[-1][0] == kind else text))
    return [part for index, run in enumerate(runs) for part in _shortened(run, index == 0, index == len(runs) - 1)]


def _compare(before: str, after: str, units: Sequence[re.Pattern[str]]) -> Iterator[Run]:
    """By the first of the units that is affordable. What differs by a later unit is compared again by the earlier."""
    for index, unit in enumerate(units):
        old, new = unit.findall(before), unit.findall(after)
        start = _shared(old, new)
        end = _shared(old[start:][::-1], new[start:][::-1])
        head, tail = old[:start], old[len(old) - end :]
        old, new = old[start : len(old) - end], new[start : len(new) - end]
        if len(old) * len(new) <= _MOST_PAIRS * 25**index:  # sentences repeat far less often than words
            yield "same", "".join(head)
            for change, *ends in SequenceMatcher(None, old, new, autojunk=len(new) > 500).get_opcodes():
                was, now = "".join(old[ends[0] : ends[1]]), "".join(new[ends[2] : ends[3]])
                yield from [("same", now)] if change == "equal" else _compare(was, now, units[:index])
            yield "same", "".join(tail)
            return
    yield from [("removed", before), ("added", after)]


def _shared(old: Sequence[str], new: Sequence[str]) -> int:
    """How many units they begin with in common."""
    return next(
        (at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), min(len(old), len(new))
    )


def _shortened(run: Run, is_first: bool, is_last: bool) -> list[Run]:
    kind, text = run
    if kind != "same" or len(text) < 3 * _CONTEXT:
        return [run]
    head, tail = [("same", text[:_CONTEXT])], [("same", text[-_CONTEXT:])]
    return [*head * (is_last or not is_first), ("gap", "…"), *tail * (not is_last)]
