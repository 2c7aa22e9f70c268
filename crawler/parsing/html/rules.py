"""What a reader sees of a page, as tables. The native walk and the Python walk both go by them.

Each element has a state, a set of the flags below. It starts with the inherited flags of its parent. Then the rules
for its tag, its attributes and its inline style each clear some flags and set others. After a change here, raise
`crawler.parsing.RULES`.
"""

from typing import NamedTuple

# c/reader.h has the same numbers.
BLOCK = 1 << 0  # stands on lines of its own
BREAK = 1 << 1  # ends a line
UNSEEN = 1 << 2  # is never text, whatever its style says
HIDDEN = 1 << 3  # is not displayed
CLOSED = 1 << 4  # is not displayed until it is opened
HREF = 1 << 5  # links to its href
SRC = 1 << 6  # links to its src
SEQUEL = 1 << 7  # links to its href, if its rel is next or prev
NOTED = 1 << 8  # is reported as a `Note`
TITLE = 1 << 9
GONE = 1 << 10  # it, or an element around it, is unseen, hidden or closed
INVISIBLE = 1 << 11  # takes its room, but shows no text
KEEPS_SPACES = 1 << 12
KEEPS_LINES = 1 << 13
IN_SVG = 1 << 14
IN_NOSCRIPT = 1 << 15

INHERITED = GONE | INVISIBLE | KEEPS_SPACES | KEEPS_LINES | IN_SVG | IN_NOSCRIPT
PREFORMATTED = KEEPS_SPACES | KEEPS_LINES


class Rule(NamedTuple):
    clears: int = 0
    sets: int = 0


def _each(names: str, clears: int = 0, sets: int = 0, prefix: str = "") -> dict[str, Rule]:
    return {prefix + name: Rule(clears, sets) for name in names.split()}


TAGS = {
    **_each("address article aside blockquote button caption center dd details dir div dl dt fieldset", sets=BLOCK),
    **_each("figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav", sets=BLOCK),
    **_each("ol optgroup option p search section summary table td text th tr ul", sets=BLOCK),
    **_each("listing plaintext pre textarea xmp", sets=BLOCK | PREFORMATTED),
    **_each("datalist head noembed noframes script style", sets=UNSEEN),
    # What stands in for a thing that browsers show themselves.
    **_each("audio canvas meter progress video", sets=UNSEEN),
    # Readings above a word, the source of a formula, and the notes and spare parts of a drawing.
    **_each("rp rt rtc annotation annotation-xml defs desc metadata symbol", sets=UNSEEN),
    **_each("base meta", sets=NOTED),
    **_each("a area", sets=HREF),
    # Pages hide these until their scripts have run. A tag's rule that clears HIDDEN has the last word.
    **_each("body html", clears=HIDDEN | INVISIBLE),
    "br": Rule(sets=BREAK),
    "dialog": Rule(sets=BLOCK | CLOSED),
    "frame": Rule(sets=SRC),
    "iframe": Rule(sets=UNSEEN | SRC),
    "link": Rule(sets=SEQUEL),
    "noscript": Rule(sets=UNSEEN | IN_NOSCRIPT),
    "svg": Rule(sets=IN_SVG),
    "template": Rule(sets=UNSEEN | NOTED),
    "title": Rule(sets=UNSEEN | TITLE),
}

ATTRIBUTES = {
    "hidden": Rule(sets=HIDDEN),  # but for hidden="until-found", which a search in the page opens
    "popover": Rule(sets=HIDDEN),
    "open": Rule(clears=CLOSED),
    **_each("alt href rel src style"),  # their values are read
}

_DISPLAY = HIDDEN | CLOSED
STYLES = {
    "display:none": Rule(sets=HIDDEN),
    **_each("block flex flow-root grid list-item table table-cell table-row", _DISPLAY, BLOCK, "display:"),
    **_each("contents inline", _DISPLAY | BLOCK, prefix="display:"),
    **_each("inline-block inline-flex inline-grid inline-table", _DISPLAY, prefix="display:"),
    **_each("collapse hidden", sets=INVISIBLE, prefix="visibility:"),
    "visibility:visible": Rule(clears=INVISIBLE),
    **_each("break-spaces pre pre-wrap", sets=PREFORMATTED, prefix="white-space:"),
    **_each("normal nowrap", clears=PREFORMATTED, prefix="white-space:"),
    "white-space:pre-line": Rule(KEEPS_SPACES, KEEPS_LINES),
}


def _through(first: str, last: str) -> str:
    return "".join(map(chr, range(ord(first), ord(last) + 1)))


SPACES = " \t\v\f\r\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + _through("\u2000", "\u200a")
DROPPED = (
    "\xad\u200b\u2060\ufeff"  # where a word may or may not be broken
    + "\u061c\u200e\u200f"  # the direction of writing
    + _through("\u202a", "\u202e")
    + _through("\u2066", "\u2069")
    + _through("\0", "\x08")  # control characters
    + _through("\x0e", "\x1f")
    + "\x7f"
)
