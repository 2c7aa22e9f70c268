"""What a product's page shows to a customer: the name, the price, the code, and whether it can be bought."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.parsing.html import clean_text, visible_text
from operators.pages.elements import ancestors, is_shown, names_of, price_text
from operators.pages.schema import shop_words as words
from operators.pages.values.locales import Conventions
from operators.pages.values.numbers import currency_in, read_price

_LONGEST_PRICE = 40
_MOST_CANDIDATES = 300
_LINES_NEAR_THE_NAME = 40


@dataclass(frozen=True)
class ShownPrice:
    amount: float
    currency: str | None


class ShopPage:
    def __init__(self, tree: LexborHTMLParser, url: str, conventions: Conventions, shared_title: str | None) -> None:
        self._tree, self._url, self._conventions = tree, url, conventions
        title = tree.css_first("title")
        self._titles = [text for text in (shared_title, title and clean_text(title.text())) if text]

    def is_named(self, name: str) -> bool:
        """Whether this is the product that the heading or the title is about."""
        own = _words(name)
        return bool(own) and any(len(own & _words(text)) >= 0.8 * len(own) for text in (self.name or "", *self._titles))

    def sells_one_thing(self) -> bool:
        """A page may repeat its button, as in a sticky bar. In a listing the buttons have places that are alike."""
        places = Counter(
            (button.text(strip=True), *(each.tag for each in (button, *ancestors(button))))
            for button in self._buy_buttons
        )
        if places and 1 not in places.values():
            return False
        has_code = bool(words.SKU_LABELS[0].search(self._text))
        is_offered = bool(self._buy_buttons) or (has_code and self.availability is not None)
        return is_offered and (has_code or self.price is not None)

    def shows(self, code: str) -> bool:
        return re.search(rf"(?<![A-Za-z0-9]){re.escape(code)}(?![A-Za-z0-9])", self._text) is not None

    @cached_property
    def name(self) -> str | None:
        return " ".join(visible_text(self._heading).split()) if self._heading else next(iter(self._titles), None)

    @cached_property
    def labelled_sku(self) -> str | None:
        """Of several, one that is in the page's address, or else the first after the heading."""
        found = [
            each
            for label in words.SKU_LABELS
            for each in sorted(islice(label.finditer(self._text), 50), key=lambda each: each.start() < self._name_at)
        ]
        codes: list[str] = [each["code"] for each in found]
        return next((code for code in codes if len(code) > 5 and code in self._address), codes[0] if codes else None)

    @property
    def sku_in_address(self) -> str | None:
        """A code that the address calls a product's, or that a form field or an attribute does."""
        if named := re.search(r"[?&](?:sku|pid|(?:product|item|goods)_?(?:id|no))=([\w-]{3,40})", self._address, re.I):
            return named[1]
        codes = set(re.findall(r"[A-Za-z]*\d{5,}", self._address))
        for node in self._tree.css("input[name][value],[data-sku],[data-product-id],[data-productid]") if codes else ():
            pairs = {node.attrs.get("name") or "": node.attrs.get("value")} if node.tag == "input" else node.attributes
            for name, value in pairs.items():
                if value in codes and re.search(r"sku|prod|item|^pid$", name, re.IGNORECASE):
                    return value
        return None

    @cached_property
    def availability(self) -> str | None:
        if any("disabled" not in button.attrs for button in self._buy_buttons):
            return "InStock"
        for line in self._text[self._name_at :].split("\n", _LINES_NEAR_THE_NAME)[:-1] or self._text.split("\n"):
            if len(line) < 80 and words.OUT_OF_STOCK.search(line):
                return "OutOfStock"
            if len(line) < 80 and words.IN_STOCK.search(line):
                return "InStock"
        return None

    @cached_property
    def price(self) -> ShownPrice | None:
        """The current price that stands closest to the heading: in the smallest box around both, and then first."""
        anchor = self._heading or next(iter(self._buy_buttons), None)
        if anchor is None:
            return None
        around = {node.mem_id: depth for depth, node in enumerate(ancestors(anchor))}
        best: tuple[tuple[int, bool], ShownPrice] | None = None
        for node in islice(self._price_candidates(), _MOST_CANDIDATES):
            path = [node, *ancestors(node)]
            apart = next(at for at, each in enumerate(path) if each.mem_id in around)
            is_named = any(words.PRICE_IN_NAMES.search(names_of(each)) for each in path[: min(3, apart + 1)])
            rank = around[path[apart].mem_id], not is_named
            if (
                (best is None or rank < best[0])
                and _is_own_price(path[:apart])
                and (price := self._read(node, is_named))
            ):
                best = rank, price
        is_far = best and self.availability == "OutOfStock" and best[0][0] > 3  # it is then some other product's
        return best[1] if best and not is_far else None

    def _price_candidates(self) -> Iterator[LexborNode]:
        """The largest elements that hold one short amount and little else."""
        seen = set()
        for node in self._tree.body.traverse(include_text=True) if self._tree.body else ():
            if node.is_text_node and len(text := node.text_content or "") < 200 and re.search(r"\d", text):
                box = node.parent
                if (
                    box is None
                    or box.tag in ("script", "style", "option")
                    or len(box.text(strip=True)) > _LONGEST_PRICE
                ):
                    continue
                for outer in islice(ancestors(box), 2):
                    if len(whole := outer.text(strip=True)) > 15 or len(re.findall(r"\d[\d.,\s]*", whole)) > 1:
                        break
                    if not words.CURRENCY.search(box.text()) or outer.css_first("sup"):
                        box = outer
                is_money = words.CURRENCY.search(box.text()) or words.PRICE_IN_NAMES.search(names_of(box))
                if is_money and box.mem_id not in seen:
                    seen.add(box.mem_id)
                    yield box

    def _read(self, node: LexborNode, is_named: bool) -> ShownPrice | None:
        text = price_text(node)
        sign = currency_in(text)
        is_bare = len(re.findall(r"[^\W\d]", text)) <= 10
        with suppress(ValueError):
            if (is_named or (sign and is_bare)) and (amount := read_price(text, self._conventions)) > 0:
                return ShownPrice(
                    amount, sign if re.fullmatch("[A-Z]{3}", sign or "") else words.CURRENCY_CODES.get(sign or "")
                )
        return None

    @cached_property
    def _heading(self) -> LexborNode | None:
        """The heading that has most in common with the page's title."""
        title = _words(" ".join(self._titles))
        for selector in ("h1", "h2,h3"):
            headings = [node for node in self._tree.css(selector)[:50] if is_shown(node) and node.text(strip=True)]
            best = max(headings, key=lambda node: len(_words(node.text(separator=" ")) & title), default=None)
            if best and 2 * len((own := _words(best.text(separator=" "))) & title) >= min(len(own), len(title)):
                return best
        return next((node for node in self._tree.css("h1")[:50] if node.text(strip=True) and is_shown(node)), None)

    @cached_property
    def _buy_buttons(self) -> list[LexborNode]:
        buttons = []
        for node in self._tree.css("button,input[type=submit],input[type=button],input[type=image],a,[role=button]"):
            label = clean_text(node.text() or node.attrs.get("value") or node.attrs.get("alt") or "")
            is_named = node.tag != "a" and words.BUY_IN_NAMES.search(f"{names_of(node)} {node.attrs.get('name')}")
            is_buy = len(label) < 40 and (words.BUY.search(label) or is_named) and not words.OUT_OF_STOCK.search(label)
            if is_buy and is_shown(node) and not any(map(_is_elsewhere, ancestors(node))):
                buttons.append(node)
        return buttons

    @cached_property
    def _address(self) -> str:
        canonical = self._tree.css_first("link[rel=canonical]")
        return f"{self._url} {canonical.attrs.get('href') if canonical else ''}"

    @cached_property
    def _text(self) -> str:
        return re.sub("[\u200e\u200f]", "", visible_text(self._tree.body)) if self._tree.body else ""

    @cached_property
    def _name_at(self) -> int:
        return max(0, self._text.find(visible_text(self._heading))) if self._heading else 0


def _is_own_price(path: list[LexborNode]) -> bool:
    """`path` leads from an amount up to where it meets the heading. A price inside a link is that of its target."""
    for at, node in enumerate(path):
        is_struck = node.tag in ("del", "s", "strike") or "line-through" in (node.attrs.get("style") or "")
        is_link = node.tag == "a" and not (node.attrs.get("href") or "#").startswith(("#", "javascript"))
        if (
            is_struck
            or is_link
            or _is_elsewhere(node)
            or (at < 2 and words.OTHER_PRICE_IN_NAMES.search(names_of(node)))
        ):
            return False
    return not path or is_shown(path[0])


def _is_elsewhere(node: LexborNode) -> bool:
    return node.tag in ("nav", "footer") or (
        node.tag != "body" and bool(words.ELSEWHERE_IN_NAMES.search(names_of(node)))
    )


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
