"""Where two patterns read the same line, or a key has two values, one of them wins."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from operators.dipre.knowledge import Knowledge
from operators.dipre.layouts import Layout
from operators.dipre.relation import Belief, Match
from operators.dipre.values import Values, abbreviates, identity

TRUSTED = 0.5
_DISPUTED, _OUTVOTED = 0.75, 0.45


class Claim(NamedTuple):
    """A layout's word for a tuple."""

    confidence: float
    support: int
    """How many tuples the layout reads that are seeds or known from another site."""
    iteration: int
    """The one that made the layout."""
    layout: Layout
    match: Match


def winning_claims(claims: Sequence[Claim]) -> list[Claim]:
    return _contest(_contest(claims, lambda match: match.position), lambda match: match.end)


def _contest(claims: Sequence[Claim], line: Callable[[Match], int]) -> list[Claim]:
    """A layout that mostly reads other values than a better one does is wrong even where it has no rival."""
    by_line = defaultdict(list)
    for claim in claims:
        by_line[claim.match.url, line(claim.match)].append(claim)
    winners: list[Claim] = []
    record = Counter[Layout]()
    for rivals in by_line.values():
        best = _best(rivals) if len(rivals) > 1 else rivals[0]
        won = [claim for claim in rivals if claim.layout is best.layout]
        read = {claim.match.values for claim in won}
        for claim in rivals:
            record[claim.layout] += 1 if claim.match.values in read else -1
        winners += won
    return [claim for claim in winners if record[claim.layout] >= 0]


def _best(rivals: Sequence[Claim]) -> Claim:
    """Among those with about the most support, the one whose fields have their own elements, or else the surest."""
    trusted = [claim for claim in rivals if claim.confidence >= TRUSTED] or rivals
    most = max(claim.support for claim in trusted)
    strong = (claim for claim in trusted if 2 * claim.support >= most)
    return max(strong, key=lambda claim: (claim.layout.elements, claim.confidence))


def reconcile(beliefs: Mapping[Values, Belief], knowledge: Knowledge) -> dict[Values, Belief]:
    """Where a key has several values, a shorter form joins the best one and a contradiction loses confidence."""
    by_key = defaultdict(list)
    for key, belief in beliefs.items():
        by_key[knowledge.key(key)].append(belief)
    settled = (
        belief for rivals in by_key.values() for belief in (_settle(rivals, knowledge) if rivals[1:] else rivals)
    )
    return {identity(belief.values): belief for belief in settled}


def _settle(rivals: Iterable[Belief], knowledge: Knowledge) -> Iterator[Belief]:
    """Values that one page gives side by side are all right: a page does not contradict itself."""

    def merit(belief: Belief) -> tuple[object, ...]:
        return *_standing(belief), knowledge.renown(belief.values), -belief.iteration, belief.confidence, belief.values

    best, *others = sorted(rivals, key=merit, reverse=True)
    pages = {evidence.match.url for evidence in best.evidence}
    for other in others:
        if other.iteration == 0 or any(evidence.match.url in pages for evidence in other.evidence):
            yield other
        elif all(map(abbreviates, best.values, other.values)) and other.confidence >= TRUSTED:
            confidence = max(best.confidence, other.confidence)
            best = replace(best, confidence=confidence, evidence=[*best.evidence, *other.evidence])
        else:
            is_open = _standing(other) == _standing(best) and not knowledge.is_broad
            yield replace(other, confidence=other.confidence * (_DISPUTED if is_open else _OUTVOTED))
    yield best


def _standing(belief: Belief) -> tuple[bool, bool, int]:
    return belief.iteration == 0, belief.confidence >= TRUSTED, len(belief.sites)
