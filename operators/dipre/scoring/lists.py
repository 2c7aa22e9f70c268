"""How far to trust each list that a pattern reads, by what is known from elsewhere.

For a page template, the pages that have one kind of URL are one list.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import prod
from statistics import fmean

from operators.dipre.patterns.model import Pattern
from operators.dipre.patterns.shapes import ValueShape
from operators.dipre.relation import WHOLE_PAGE, Match, folder_of, kind_of, shared_start
from operators.dipre.scoring.knowledge import Knowledge, Testimony
from operators.dipre.values import Values, identity

_WRONG_WEIGHT = 4
_DOUBT = 0.25
"""The contradiction assumed of every pattern: two agreeing examples thus give a confidence of 0.9."""

_MIN_RECORDS_FOR_ONE_EXAMPLE = 3
_BITS_AN_EXAMPLE = 3.5
_UNUSUAL = 0.1
_LABELLED = 0.85
"""What is left of the trust in a list with odd values, if it has the headings or labels of the examples' list."""
_FAR = 0.88
"""What is left of the trust in a list far from the examples, if only its class names or labels speak for it."""
_ASTRAY = 0.45
"""What is left of the trust in a plain list far from the examples, which shares no value with any other."""


@dataclass
class Agreements:
    agreeing: dict[Values, float] = field(default_factory=dict)
    """Each with its own confidence."""
    confirming: set[Values] = field(default_factory=set)
    """Those of `agreeing` that are seeds, or known from another site."""
    contradicting: set[Values] = field(default_factory=set)
    wrong: set[Values] = field(default_factory=set)

    def add(self, other: "Agreements") -> None:
        self.agreeing |= other.agreeing
        self.confirming |= other.confirming
        self.contradicting |= other.contradicting
        self.wrong |= other.wrong

    def confidence(self, prior: float, weight: float) -> float:
        """The share of agreement, after `weight` imagined cases at the `prior` share."""
        against = len(self.contradicting) + _WRONG_WEIGHT * len(self.wrong)
        return (sum(self.agreeing.values()) + prior * weight) / (len(self.agreeing) + against + weight)


@dataclass(eq=False)
class RecordList:
    """The records of one list or table."""

    matches: list[Match]
    fits: list[list[float]]
    """For each value of each record, how much it looks like the known ones."""
    tally: Agreements
    familiar: int
    """How many of the tuples that nothing vouches for have a value that is known from another site."""
    trust: float = 0.0

    @property
    def url(self) -> str:
        return self.matches[0].url

    @property
    def unvouched(self) -> int:
        return max(0, len(self.matches) - len(self.tally.agreeing))


@dataclass(frozen=True)
class Assessment:
    listings: list[RecordList]
    tally: Agreements
    refusal: str | None
    is_taught: bool = False
    """It reads examples that the user took from its site, so other sites cannot speak against it."""


def assess(
    pattern: Pattern, born: int, matches: Sequence[Match], knowledge: Knowledge, guess: float | None
) -> Assessment:
    """`born` is the iteration that made the pattern. Tuples that it has found itself never vouch for it.

    A pattern that no known tuple taught comes with the confidence of its `guess`.
    """
    grouped = defaultdict(list)
    for match in matches:
        grouped[kind_of(match.url) if match.listing == WHOLE_PAGE else match.url, match.listing].append(match)
    is_taught = len(knowledge.local_seeds.intersection(identity(match.values) for match in matches)) > 1
    listings = [_listing(records, pattern, born, knowledge, is_taught) for records in grouped.values()]
    tally = _pooled(listings)
    refusal = None if guess else _refusal(listings, tally, knowledge, born)
    if guess:
        for listing in listings:
            listing.trust = guess * (not listing.tally.wrong)
    elif not refusal:
        _set_trust(pattern, listings, tally, is_taught)
    return Assessment(listings, tally, refusal, is_taught)


def _listing(matches: list[Match], pattern: Pattern, born: int, knowledge: Knowledge, is_taught: bool) -> RecordList:
    tally, familiar, overruns, struck = Agreements(), 0, set(), set()
    for match in matches:
        testimony, confidence = knowledge.testify(match, born)
        key = identity(match.values)
        if testimony is Testimony.CONFIRMS:
            tally.confirming.add(key)
        if testimony in (Testimony.AGREES, Testimony.CONFIRMS):
            tally.agreeing[key] = confidence
            continue
        if testimony is Testimony.WRONG:
            tally.wrong.add(key)
        elif testimony is Testimony.STRUCK:
            struck.add(key)
        elif testimony is Testimony.CONTRADICTS:
            tally.contradicting.add(key)
        elif knowledge.is_overrun(match, pattern, born):
            overruns.add(key)
        familiar += any(knowledge.familiar(match))
    if is_taught or knowledge.allows_several({identity(match.values) for match in matches}):
        tally.contradicting.clear()
    tally.contradicting |= overruns
    if not tally.confirming and len(struck) > 1:
        tally.wrong |= struck
    return RecordList(
        matches, [list(map(ValueShape.fit, knowledge.shapes, match.values)) for match in matches], tally, familiar
    )


def _pooled(listings: Iterable[RecordList]) -> Agreements:
    tally = Agreements()
    for listing in listings:
        tally.add(listing.tally)
    return tally


def _refusal(listings: Sequence[RecordList], tally: Agreements, knowledge: Knowledge, born: int) -> str | None:
    vouched = [listing for listing in listings if listing.tally.agreeing]
    if not vouched:
        return "reads no known tuple" + (f", and {len(tally.wrong)} of the wrong ones" if tally.wrong else "")
    if len(tally.agreeing) == 1 and max(len(listing.matches) for listing in vouched) < _MIN_RECORDS_FOR_ONE_EXAMPLE:
        return "reads only one known tuple, which is not in a list"
    if sum(map(knowledge.surprise, tally.agreeing)) < _BITS_AN_EXAMPLE * min(2, len(tally.agreeing)):
        return "reads only a few known tuples, whose values are so common that this may be chance"
    own = [knowledge.surprise(values) for values in tally.agreeing if values not in knowledge.seeds]
    if born > 1 and tally.confirming <= knowledge.seeds and own and fmean(own) < _BITS_AN_EXAMPLE:
        return "repeats only its own site's tuples, whose values are so common that this may be chance"
    return None


def _set_trust(pattern: Pattern, listings: Sequence[RecordList], overall: Agreements, is_taught: bool) -> None:
    """A list is judged by its own tuples, then by its folder's, then by all that the pattern reads."""
    by_folder = defaultdict(list)
    for listing in listings:
        by_folder[folder_of(listing.url)].append(listing)
    vouched = [listing for listing in listings if listing.tally.agreeing]
    home = shared_start([_without_numbers(listing.url) for listing in vouched])
    usual_share = sum(listing.familiar for listing in vouched) / (sum(listing.unvouched for listing in vouched) + 5)
    is_alone = len(overall.agreeing) == 1
    likeness = _likeness(listings, vouched)
    is_bounded = len(pattern.bounded) == sum(map(bool, pattern.columns))
    is_proven = pattern.is_labelled and is_bounded and not is_alone
    for neighbours in by_folder.values():
        tally = _pooled(neighbours)
        prior = (tally if tally.agreeing else overall).confidence(0.5, 2 * _DOUBT)
        if not tally.agreeing:
            prior = tally.confidence(prior, 1)
        for listing in neighbours:
            listing.trust = listing.tally.confidence(prior, 3)
            if not (is_taught and listing.tally.agreeing):
                listing.trust *= max(
                    _resemblance(listing, is_alone) * likeness.get(listing, 1.0), _LABELLED * is_proven
                )
            if not listing.tally.agreeing:
                is_near = _without_numbers(listing.url).startswith(home) and not pattern.template.is_page
                place = 1 if is_near else _FAR if pattern.is_distinctive else _ASTRAY
                floor = 0.7 if is_near and pattern.is_distinctive else 0.3
                listing.trust *= _shared_values(listing, usual_share, floor, place)


def _resemblance(listing: RecordList, is_alone: bool) -> float:
    """The less there is to vouch for a list, the more its values must look like the known ones."""
    needed = 0.75 if is_alone or not listing.tally.agreeing else 0.5
    return min(1.0, fmean(map(prod, listing.fits)) / needed) ** 2


def _likeness(listings: Sequence[RecordList], vouched: Sequence[RecordList]) -> dict[RecordList, float]:
    """How much each list that nothing vouches for looks like the pattern's other lists, from 0 to 1.

    A site may use one template for many things. A short list says little, so it leans on how all such lists fare.
    """
    known = list({match.values for listing in vouched for match in listing.matches})
    others = [listing for listing in listings if not listing.tally.agreeing]
    if not others:
        return {}
    shapes = [ValueShape(set(column) - {""}) for column in zip(*known, strict=True)]

    def fit(values: Values) -> float:
        return min(shape.fit(value, _UNUSUAL) for shape, value in zip(shapes, values, strict=True))

    totals = {listing: sum(fit(match.values) for match in listing.matches) for listing in others}
    overall = sum(totals.values()) / sum(len(listing.matches) for listing in others)
    needed = 0.7 * fmean(map(fit, known))
    return {
        one: min(1.0, (total + 2 * overall) / (len(one.matches) + 2) / needed) ** 2 for one, total in totals.items()
    }


def _shared_values(listing: RecordList, usual_share: float, floor: float, otherwise: float) -> float:
    """A list of something else can have the same markup and shapes, but it lacks the values that recur elsewhere."""
    if listing.familiar >= max(1, usual_share * listing.unvouched / 4):
        return 1.0
    chance = float((1 - usual_share / 3) ** listing.unvouched)
    return min(1.0, floor + 2 * chance) * otherwise


def _without_numbers(url: str) -> str:
    return re.sub(r"\d+", "0", url)
