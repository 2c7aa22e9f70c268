"""Step 2 of the default mode: the fewest layouts that explain the occurrences."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from operators.dipre.layouts import Layout
from operators.dipre.occurrences import Choice, Occurrence
from operators.dipre.relation import site_of
from operators.dipre.values import Values, fold

MOST_PER_SITE = 40
_CHANCE = 0.03


@dataclass(slots=True)
class _Candidate:
    layout: Layout
    backers: list[tuple[Occurrence, Choice]]
    rank: int = 0
    """The lower, the narrower."""


def induce_layouts(occurrences: Iterable[Occurrence], relaxed: bool) -> list[Layout]:
    """The layouts that two distinct tuples share. If `relaxed`, one will do on a site that has no such layout."""
    by_site = defaultdict(list)
    for occurrence in occurrences:
        by_site[site_of(occurrence.url)].append(occurrence)
    layouts = []
    for _, found in sorted(by_site.items()):
        layouts += _covers(found, 2) or (_covers(found, 1) if relaxed else [])
    return layouts


def _covers(occurrences: list[Occurrence], min_support: int) -> list[Layout]:
    return list(dict.fromkeys([*_cover(occurrences, False, min_support), *_cover(occurrences, True, min_support)]))


def _cover(occurrences: list[Occurrence], bare: bool, min_support: int) -> Iterator[Layout]:
    """Greedily: the layout that explains the most tuples not yet explained, and of equals the narrowest."""
    candidates = [
        each for each in _candidates(occurrences, bare) if not bare or any(o.only_links for o, _ in each.backers)
    ]
    explained: defaultdict[tuple[str, ...], set[tuple[Values, str]]] = defaultdict(set)

    def gain(candidate: _Candidate) -> int:
        done = explained[candidate.layout.context]
        return len({o.values for o, _ in candidate.backers if (o.values, o.url) not in done})

    queue = [(-len(each.backers), each.rank, number) for number, each in enumerate(candidates)]
    heapq.heapify(queue)
    chosen = 0
    while queue and -queue[0][0] >= min_support and chosen < MOST_PER_SITE:
        hoped, narrowness, number = heapq.heappop(queue)
        candidate = candidates[number]
        if (support := gain(candidate)) < -hoped:
            heapq.heappush(queue, (-support, narrowness, number))
            continue
        chosen += 1
        explained[candidate.layout.context].update((o.values, o.url) for o, _ in candidate.backers)
        yield _with_stops(candidate.layout, candidate.backers)


def _candidates(occurrences: list[Occurrence], bare: bool) -> Iterable[_Candidate]:
    by_layout: dict[Layout, _Candidate] = {}
    by_object: dict[int, _Candidate] = {}  # a page's occurrences share their choices, and a layout is slow to hash
    for occurrence in occurrences:
        for number, choice in enumerate(occurrence.bare_choices if bare else occurrence.choices):
            if not (candidate := by_object.get(id(choice))):
                candidate = by_object[id(choice)] = by_layout.setdefault(choice.layout, _Candidate(choice.layout, []))
            candidate.backers.append((occurrence, choice))
            if number > candidate.rank:
                candidate.rank = number
    return by_layout.values()


def _with_stops(layout: Layout, backers: Sequence[tuple[Occurrence, Choice]]) -> Layout:
    places = []
    for number, place in enumerate(layout.places):
        if last := re.search(r"\{(\d+)}$", place.template):
            values = [fold(occurrence.values[int(last[1])]) for occurrence, _ in backers]
            place = place._replace(stops=_stops([choice.stops[number] for _, choice in backers], values))
        places.append(place)
    return replace(layout, places=tuple(places))


def _stops(seen: list[str], values: list[str]) -> tuple[str, ...]:
    """Punctuation that ends more examples than it would cut short, and a word only if it ends most of them."""
    stops = set()
    for stop, count in Counter(seen).items():
        is_word = bool(re.search(r"\w|\{#}", re.sub(r"<[^<>]*>|&\S+?;", "", stop)))
        cut = sum(stop in value for value in values) if not stop.startswith(". ") else 0
        if stop and (2 * count > len(seen) if is_word else count > max(cut, _CHANCE * len(seen))):
            stops.add(stop)
    if not stops and all(stop.startswith(" ") for stop in seen) and not any(" " in value for value in values):
        stops.add(" ")
    is_required = len(stops) == 1 and all(seen) and re.search(r"""\w\s*$|^[])"'»」』]""", seen[0])
    return tuple(sorted(stops if is_required else {*stops, "\n"}))
