"""A link graph on a circle, where no label can hide another. Nodes that are linked sit close together."""

import cmath
import math
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage

from operators.wim.show.svg import ACCENT, INK, Picture

_MARGIN, _HEADING = 250, 50


@dataclass(frozen=True)
class DrawnNode:
    label: str
    tip: str
    incoming: int


def draw(title: str, subtitle: str, nodes: list[DrawnNode], links: list[tuple[int, int]]) -> Picture:
    """A link is a pair of places in `nodes`."""
    radius = max(220, round(len(nodes) * 3.2))
    margin = min(_MARGIN, 60 + 7 * max(len(node.label) for node in nodes))
    side = max(2 * (radius + margin), 640)
    picture, centre = Picture(side, side + _HEADING, title, subtitle), complex(side / 2, side / 2 + _HEADING)
    turns = [cmath.rect(1, math.tau * seat / len(nodes)) for seat in np.argsort(_seating(len(nodes), links))]
    most = max(1, *(node.incoming for node in nodes))
    sizes = [2.5 + 6.5 * math.sqrt(node.incoming / most) for node in nodes]
    opacity = min(0.7, max(0.05, 6 / math.sqrt(len(links) or 1)))
    for start, end in links:
        _arrow(picture, centre, turns[start] * radius, turns[end] * radius, sizes[end], opacity)
    for node, turn, size in zip(nodes, turns, sizes, strict=True):
        dot, text = centre + turn * radius, centre + turn * (radius + 14)
        picture.add("circle", tip=node.tip, cx=dot.real, cy=dot.imag, r=size, fill=ACCENT, stroke="white")
        is_left = turn.real < 0
        degrees = math.degrees(cmath.phase(-turn if is_left else turn))
        place = f"translate({text.real:.1f} {text.imag:.1f}) rotate({degrees:.1f})"
        picture.add("text", node.label, node.tip, transform=place, dy=4, text_anchor="end" if is_left else "start")
    return picture


def _seating(count: int, links: list[tuple[int, int]]) -> list[int]:
    """The nodes in an order that keeps those with the same neighbours together."""
    if count < 3:
        return list(range(count))
    neighbours = np.eye(count)
    for start, end in links:
        neighbours[start, end] = neighbours[end, start] = 1
    return [int(node) for node in leaves_list(linkage(neighbours, "average", "cosine", optimal_ordering=True))]


def _arrow(picture: Picture, centre: complex, start: complex, end: complex, gap: float, opacity: float) -> None:
    """A curve that bends toward the centre, the more the further it goes, with its head at the rim of its end."""
    bend = (start + end) / 2 * (0.85 - 0.3 * abs(start - end) / abs(start))
    heading = (end - bend) / abs(end - bend)
    tip = end - heading * gap
    corners = (start, bend, tip - heading * 6, tip, tip - heading * (7 + 2.5j), tip - heading * (7 - 2.5j))
    a, b, c, *head = (f"{(centre + point).real:.1f},{(centre + point).imag:.1f}" for point in corners)
    picture.add("path", d=f"M{a} Q{b} {c}", fill="none", stroke=ACCENT, opacity=opacity)
    picture.add("polygon", points=" ".join(head), fill=INK, opacity=opacity)
