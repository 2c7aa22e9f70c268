"""A shop with a page for each product, in layouts that each test varies."""

import html
import json

from tests.operators.dipre.sites import page

NAMES = """Oak Desk, Pine Shelf, Brass Lamp, Wool Rug, Steel Stool, Glass Vase, Linen Throw, Clay Pot, Cork Mat,
Teak Bench, Iron Hook, Cane Chair, Slate Tray, Copper Pan, Felt Basket, Marble Clock"""
MAKERS = ["Nord & Sons", "Atelier Blanc", "Casa Verde", "Holm Works", "Kiyo Studio"]
PRODUCTS = [
    {
        "name": " ".join(name.split()),
        "price": f"${11 + 7 * n}.{n % 4}9",
        "maker": MAKERS[n % 5],
        "code": f"97803{n * 7919:08}",
    }
    for n, name in enumerate(NAMES.split(","))
]
PLAIN = """<div class="product"><h1>{name}</h1><p class="cost">{price}</p>
<ul class="facts"><li>Code-10: 03{n:08}</li><li>Code-13: {code}</li><li>Maker: {maker}</li></ul></div>"""
TABULAR = """<section id="item"><header><h2 class="item-name">{name}</h2></header><table class="data">
<tr><th>Made by<td>{maker}<tr><th>Our price<td>{price}
<tr><th>Shipping<td>$4.00<tr><th>Item code<td>{code}</table></section>"""


def shop(layout=PLAIN, products=PRODUCTS, site="http://shop.test"):
    """`layout` is a format, or a function from a product's number to one."""
    pages = {}
    for n, product in enumerate(products):
        values = {name: html.escape(value) for name, value in product.items()}
        body = (layout(n) if callable(layout) else layout).format(**values, n=n, json=json.dumps(product))
        pages[f"{site}/item/{n}"] = page(body).replace("A site", f"{values['name']} | Shop")
    return pages


def only(products, *fields):
    return [{field: product[field] for field in fields} for product in products]


def rows(table):
    """The fields of each row, by the first."""
    found = table.select(table.columns[: table.columns.index("confidence")]).to_dicts()
    return sorted(found, key=lambda row: next(iter(row.values())))


def ordered(products):
    return sorted(products, key=lambda row: next(iter(row.values())))
