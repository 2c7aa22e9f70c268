"""Random markup, broken in the ways that matter to the reader, for the property tests and the fuzzer."""

from crawler.parsing.html import rules

_TAGS = [*rules.TAGS, *["a", "b", "span", "pre", "p", "img"] * 6, "x-y", "select", "math", "ruby", "frameset", "object"]
_STYLES = [*rules.STYLES, "DISPLAY : None !important", "color:red", "display:", "!", "x" * 60, "display:none\xa0"]
_ATTRIBUTES = [
    *["hidden", "hidden=Until-Found", "open", "popover", "href", "href=a#b", "href=#", 'href=" /c?d "', "src=e"] * 2,
    *["rel=next", "rel='prev,NoFollow'", "rel=nofollows", "alt", "alt=' an\xad image '", "name=robots", "content=none"],
    *["http-equiv=refresh", "id=B:0", "id=S:0", "id=P:1", "id=S:1", "shadowrootmode=open", "class=x"],
]
_TEXTS = [
    *["word", "two words", "a  b", " ", "  ", "\n", "\n\n", "\t", "\r\n", "&nbsp;", "&shy;", "&#13;", "&lt;", "~"] * 2,
    *["é", "図書", "😀", "\u200d", "\0", "<!--$-->", "<!--/$-->", "<", "<![CDATA[x]]>", "<?x?>", "long " * 50],
    *rules.SPACES,
    *rules.DROPPED[:20],
]


def random_markup(random):
    return "".join(_piece(random) for _ in range(random.randrange(60))).encode()


def _piece(random):
    tag, kind = random.choice(_TAGS), random.random()
    if kind < 0.45:
        return random.choice(_TEXTS)
    if kind < 0.6:
        return f"</{tag}>"
    attributes = random.choices(_ATTRIBUTES, k=random.choice([0, 0, 1, 3]))
    if random.random() < 0.2:
        attributes.append(f"style='{';'.join(random.choices(_STYLES, k=random.randrange(3)))}'")
    start = f"<{' '.join([tag, *attributes])}>"
    is_rare = tag in ("plaintext", "frameset") or rules.TAGS.get(tag, rules.Rule()).sets & rules.UNSEEN
    return f"{start}{_piece(random)}</{tag}>" if is_rare or tag in ("textarea", "xmp") else start
