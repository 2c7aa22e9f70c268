"""The one tokenizer. A word is a lower-cased run of letters, marks and digits; unspaced scripts give pairs."""

import polars as pl

_WORD = r"[\p{L}\p{M}\p{N}]"
_UNSPACED = rf"[[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}\p{{Thai}}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}ー]&&{_WORD}]"


def words(text: pl.Series) -> pl.Series:
    """For each text, the list of its words in order, repeats included. A null text has none."""
    lowered = text.cast(pl.String).fill_null("").str.to_lowercase()
    unspaced = lowered.str.contains(_UNSPACED)
    if unspaced.any():
        lowered = lowered.scatter(unspaced.arg_true(), _paired(lowered.filter(unspaced)))
    return lowered.str.extract_all(f"{_WORD}+")


def _paired(text: pl.Series) -> pl.Series:
    """Rewrites a run ABC as "AB BC": it is fenced, each character is doubled, and the odd ends are dropped."""
    return (
        text.str.replace_all(f"{_UNSPACED}+", "<$0>")
        .str.replace_all(_UNSPACED, "$0 $0")
        .str.replace_all(f"<({_UNSPACED}) {_UNSPACED}>", " $1 ")
        .str.replace_all(f"<{_UNSPACED} | {_UNSPACED}>", " ")
    )
