"""Products: what the markup states, and for the page's own product, what the page shows where the markup is silent."""

import re
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from operators.pages.schema.markup import Thing
from operators.pages.schema.properties import Item, Properties
from operators.pages.schema.shop_page import ShopPage
from operators.pages.schema.vocabulary import PRODUCT_COLUMNS, is_a


def products(tree: LexborHTMLParser, reader: Properties, things: list[Thing]) -> list[Item]:
    """The page's own product comes first. Those that it merely recommends are left out."""
    open_graph = reader.markup.open_graph
    page = ShopPage(tree, reader.base, reader.conventions, open_graph.get("name"))
    own = [thing for thing in things if page.is_named(reader.first(thing, "name") or "")]
    if not own and len(things) == 1:
        own = things
    is_declared = is_a(open_graph, "Product") and "price" in open_graph
    if not own and not is_declared and (things or not page.sells_one_thing()):
        return [Item(thing, _stated(reader, thing)) for thing in things]

    main = max(own, key=lambda thing: "offers" in thing, default={})
    variants = [thing for thing in own if reader.first(thing, "name") == reader.first(main, "name")]
    main = main | {"hasVariant": variants} if len(variants) > 1 else main
    columns = _stated(reader, main)
    for name, value in _stated(reader, open_graph).items():
        columns[name] = value if columns[name] is None else columns[name]
    _infer(columns, page)
    listed = {id(each) for thing in reader.markup.json_ld if is_a(thing, "ItemList") for each in _members(thing)}
    declared = {reader.first(thing, "name") for thing in reader.markup.json_ld if id(thing) not in listed}
    declared -= {None, reader.first(main, "name")}
    others = [thing for thing in things if reader.first(thing, "name") in declared]
    return [Item(open_graph | main, columns), *(Item(thing, _stated(reader, thing)) for thing in others)]


def _members(item_list: Thing) -> list[Any]:
    elements = item_list.get("itemListElement")
    return [each.get("item", each) for each in elements if isinstance(each, dict)] if isinstance(elements, list) else []


def _stated(reader: Properties, thing: Thing) -> dict[str, Any]:
    offer, offers = reader.offer(thing), reader.things(thing, "offers")
    rating = next(iter(reader.things(thing, "aggregateRating")), {})

    def first(*names: str) -> Any:
        return next(filter(None, (reader.first(each, *names) for each in (thing, *offers[:1]))), None)

    condition = first("itemCondition")
    return dict.fromkeys(PRODUCT_COLUMNS) | {
        "name": reader.first(thing, "name"),
        "price": offer.price,
        "currency": offer.currency,
        "sku": re.sub(r"^sku:\s*", "", first("sku", "productID", "productId", "productGroupID") or "") or None,
        "availability": offer.availability,
        "brand": first("brand", "manufacturer"),
        "gtin": first("gtin", "gtin13", "gtin12", "gtin14", "gtin8", "isbn"),
        "mpn": first("mpn"),
        "condition": condition and condition.removesuffix("Condition").capitalize(),
        "category": first("category"),
        "rating": reader.first(rating, "ratingValue"),
        "review_count": reader.first(rating, "reviewCount", "ratingCount"),
        "image": first("image"),
        "link": first("url"),
        "description": reader.first(thing, "description"),
        "inferred": [],
    }


def _infer(columns: dict[str, Any], page: ShopPage) -> None:
    """A SKU in the markup that the page shows nowhere is the shop's inner key. Its customers know the one on show."""
    shown: dict[str, Any] = {}
    if columns["name"] is None:
        shown["name"] = page.name
    if columns["sku"] is None or not page.shows(columns["sku"]):
        shown["sku"] = page.labelled_sku or (None if columns["sku"] else page.sku_in_address)
    if columns["availability"] is None:
        shown["availability"] = page.availability
    if columns["price"] is None and (price := page.price):
        shown["price"], shown["currency"] = price.amount, None if columns["currency"] else price.currency
    inferred = {name: value for name, value in shown.items() if value is not None}
    columns |= inferred | {"inferred": [name for name in PRODUCT_COLUMNS if name in inferred]}
