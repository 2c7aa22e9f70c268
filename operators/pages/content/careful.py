from selectolax.lexbor import LexborNode

from operators.pages.content import quick


def trim(body: LexborNode, html: str) -> LexborNode:
    return quick.trim(body)
