"""The tuples that are trusted enough to be examples, arranged to be asked about new ones."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from enum import Enum, auto
from math import inf, log2, prod

from operators.dipre.layouts import Layout
from operators.dipre.relation import Belief, Match, Relation, site_of
from operators.dipre.shapes import Shape
from operators.dipre.values import Values, abbreviates, compatible, identity

_SEVERAL = 0.1
"""If more of the keys than this have several values side by side, the key does not determine the rest."""

_ENOUGH_KEYS = 30
_MOST_NAMESAKES = 20


class Testimony(Enum):
    SILENT = auto()
    AGREES = auto()
    """Its own site gives the tuple in another place."""
    CONFIRMS = auto()
    """The tuple is a seed, or another site gives it."""
    CONTRADICTS = auto()
    WRONG = auto()


class Knowledge:
    def __init__(self, relation: Relation, examples: Collection[Belief]) -> None:
        self._relation = relation
        self._seeds = set(map(identity, relation.seeds))
        self._wrong = set(map(identity, relation.wrong))
        self._by_key: defaultdict[Values, list[Belief]] = defaultdict(list)
        self._sites: defaultdict[tuple[int, str], set[str]] = defaultdict(set)
        self._by_opening: defaultdict[Values, list[Belief]] = defaultdict(list)
        for belief in examples:
            self._by_opening[self._opening(belief.values)].append(belief)
            self._by_key[self.key(identity(belief.values))].append(belief)
            for field, value in enumerate(identity(belief.values)):
                self._sites[field, value] |= belief.sites
        self._rests = Counter(self._rest(identity(belief.values)) for belief in examples)
        self.shapes = [Shape({belief.values[field] for belief in examples}) for field in range(len(relation.fields))]
        several = sum(map(_side_by_side, self._by_key.values()))
        self.is_functional = several <= _SEVERAL * len(self._by_key) and not self._repeats(
            map(identity, relation.seeds)
        )
        """Whether a key has one right value, as far as is known."""
        self.is_broad = len(self._by_key) >= _ENOUGH_KEYS
        """Whether enough is known to rely on that."""

    def key(self, tuple_identity: Values) -> Values:
        return tuple(tuple_identity[field] for field in self._relation.key)

    def _rest(self, tuple_identity: Values) -> Values:
        return tuple(value for field, value in enumerate(tuple_identity) if field not in self._relation.key)

    def _opening(self, values: Values) -> Values:
        """The first word of the key, and the other fields."""
        return values[self._relation.key[0]].partition(" ")[0], *self._rest(identity(values))

    def surprise(self, tuple_identity: Values) -> float:
        """In bits, how unlikely it is to read this tuple's other fields beside its key by chance."""
        if not self.is_broad or not (rest := self._rest(tuple_identity)) or tuple_identity in self._seeds:
            return inf
        return log2(self._rests.total() / max(1, self._rests[rest]))

    def is_wrong(self, values: Values) -> bool:
        return identity(values) in self._wrong

    def fit(self, values: Values) -> float:
        return prod(map(Shape.fit, self.shapes, values))

    def testify(self, match: Match, born: int) -> tuple[Testimony, float]:
        """What is known of a match without the help of its layout, which iteration `born` made, and how surely."""
        if self.is_wrong(match.values):
            return Testimony.WRONG, 1.0
        known = [b for b in self._by_key.get(self.key(identity(match.values)), ()) if _is_independent(b, match, born)]
        if same := [belief for belief in known if all(map(abbreviates, belief.values, match.values))]:
            is_outside = any(_is_outside(belief, match) for belief in same)
            return Testimony.CONFIRMS if is_outside else Testimony.AGREES, max(belief.confidence for belief in same)
        if known and not any(all(map(compatible, belief.values, match.values)) for belief in known):
            return Testimony.CONTRADICTS, 1.0
        return Testimony.SILENT, 0.0

    def is_overrun(self, match: Match, layout: Layout, born: int) -> bool:
        """Whether it is a tuple that an earlier layout reads on the same page, with more words after the key."""
        field = self._relation.key[0]
        return any(
            match.values[field].startswith(f"{belief.values[field]} ")
            and belief.iteration < born
            and (here := {e.pattern for e in belief.evidence if e.match.url == match.url})
            and not any(map(layout.is_like, here))
            for belief in self._by_opening.get(self._opening(match.values), ())[:_MOST_NAMESAKES]
        )

    def is_familiar(self, match: Match) -> bool:
        own = {site_of(match.url)}
        return any(not self._sites.get(value, own) <= own for value in enumerate(identity(match.values)))

    def renown(self, values: Values) -> int:
        """On how many sites each of the values is known, added up."""
        return sum(len(self._sites.get(value, ())) for value in enumerate(identity(values)))

    def allows_several(self, listed: Collection[Values]) -> bool:
        """Whether a second value for a key is to be expected in a list of these tuples."""
        return not self.is_functional or (not self.is_broad and self._repeats(listed))

    def _repeats(self, identities: Iterable[Values]) -> bool:
        counts = Counter(map(self.key, set(identities)))
        return sum(count > 1 for count in counts.values()) > _SEVERAL * len(counts)


def _is_outside(belief: Belief, match: Match) -> bool:
    return belief.iteration == 0 or not belief.sites <= {site_of(match.url)}


def _is_independent(belief: Belief, match: Match, born: int) -> bool:
    if _is_outside(belief, match):
        return True
    here = (match.url, match.position)
    return belief.iteration < born and any((e.match.url, e.match.position) != here for e in belief.evidence)


def _side_by_side(beliefs: list[Belief]) -> bool:
    """Whether one page gives two of these tuples."""
    pages = [{evidence.match.url for evidence in belief.evidence} for belief in beliefs]
    return len(beliefs) > 1 and len(set().union(*pages)) < sum(map(len, pages))
