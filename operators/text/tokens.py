"""The one tokenizer. A word is a lower-cased run of letters, marks and digits; unspaced scripts give pairs."""

import mmap
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import compress, count

import polars as pl

try:
    from operators.text._spacing import space_words

    _IS_NATIVE = True
except ImportError:  # flow was installed without a C compiler
    _IS_NATIVE = False

_WORD = r"[\p{L}\p{M}\p{N}]"
_UNSPACED = rf"[[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}\p{{Thai}}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}ー]&&{_WORD}]"
_ASCII_WORDS = bytes(code if code > 127 or chr(code).isalnum() else ord(" ") for code in range(256)).lower()
_BYTES_A_THREAD = 500_000

# As in _spacing.c, where a letter and an unspaced letter are the two kinds that follow a separator.
_CHARACTERS, _PAGE, _SEPARATOR, _SPECIAL = 0x110000, 1024, 1, 4
_TABLE = memoryview(mmap.mmap(-1, 4 * _CHARACTERS)).cast("I")
"""For the native pass, each character's kind and lower case. It is filled a page at a time, as texts need it."""


def words(text: pl.Series) -> pl.Series:
    """For each text, the list of its words in order, repeats included. A null text has none."""
    text = text.cast(pl.String).fill_null("")
    threads = min(pl.thread_pool_size(), int(text.estimated_size()) // _BYTES_A_THREAD, len(text))
    if threads < 2:
        return _words(text)
    size = -(-len(text) // threads)
    return pl.concat(_pool().map(_words, [text.slice(start, size) for start in range(0, len(text), size)]))


def spaced(text: pl.Series) -> list[bytes]:
    """Each text in UTF-8, with nothing but its words and one space between them. No text may be null."""
    if not _IS_NATIVE:
        return _spaced_plainly(text)
    texts, wanted_pages = tuple(text.cast(pl.Binary).to_list()), bytearray(_CHARACTERS // _PAGE)
    found = space_words(texts, _TABLE, wanted_pages)
    if any(wanted_pages):
        _describe([code for page in compress(count(0, _PAGE), wanted_pages) for code in range(page, page + _PAGE)])
        found = space_words(texts, _TABLE, wanted_pages)
    special = [row for row, one in enumerate(found) if one is None]
    others = iter(_spaced_plainly(text.gather(special)) if special else ())
    return [next(others) if one is None else one for one in found]


def _spaced_plainly(text: pl.Series) -> list[bytes]:
    """A regular expression pays for each match, so it gets only what is not ASCII. A table of bytes does the rest."""
    text = text.str.replace_all(rf"[^\x00-\x7f{_WORD}]+", " ")
    if len(rows := (text.str.len_bytes() != text.str.len_chars()).arg_true()):
        lowered = text.gather(rows).str.to_lowercase()
        if len(unspaced := lowered.str.contains(_UNSPACED).arg_true()):
            lowered = lowered.scatter(unspaced, _paired(lowered.gather(unspaced)))
        text = text.scatter(rows, lowered)
    return [b" ".join(one.translate(_ASCII_WORDS).split()) for one in text.cast(pl.Binary).to_list()]


def _describe(codes: list[int]) -> None:
    """Capital sigma's lower case depends on its neighbours, and that of a dotted I is two characters."""
    characters = pl.Series([chr(code) if not 0xD800 <= code <= 0xDFFF else " " for code in codes])
    facts = characters.str.to_lowercase(), characters.str.contains(_WORD), characters.str.contains(_UNSPACED)
    for code, lower, is_word, is_unspaced in zip(codes, *(fact.to_list() for fact in facts), strict=True):
        kind = _SPECIAL if len(lower) > 1 or code == ord("Σ") else _SEPARATOR + is_word + is_unspaced
        _TABLE[code] = kind << 24 | ord(lower[0])


@cache
def _pool() -> ThreadPoolExecutor:
    """Polars gives one column's text functions one core. The threads are kept, as each compiles the patterns anew."""
    return ThreadPoolExecutor(pl.thread_pool_size(), "flow-words")


def _words(text: pl.Series) -> pl.Series:
    plain = pl.Series(text.name, spaced(text), pl.Binary).cast(pl.String)
    return plain.replace("", None).str.split(" ").fill_null([]) if (plain == "").any() else plain.str.split(" ")


def _paired(text: pl.Series) -> pl.Series:
    """Rewrites a run ABC as "AB BC": it is fenced, each character is doubled, and the odd ends are dropped."""
    return (
        text.str.replace_all(f"{_UNSPACED}+", "<$0>")
        .str.replace_all(_UNSPACED, "$0 $0")
        .str.replace_all(f"<({_UNSPACED}) {_UNSPACED}>", " $1 ")
        .str.replace_all(f"<{_UNSPACED} | {_UNSPACED}>", " ")
    )
