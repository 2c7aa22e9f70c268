"""Step 4 of the default mode: from all that the layouts read to what is believed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod
from statistics import fmean

from operators.dipre.knowledge import Knowledge
from operators.dipre.layouts import Layout
from operators.dipre.listings import Trial, try_layout
from operators.dipre.relation import Accepted, Belief, Evidence, Match, Relation, Verdict, shared_start, site_of
from operators.dipre.rivals import TRUSTED, Claim, reconcile, winning_claims
from operators.dipre.spellings import corrections
from operators.dipre.values import Values, essence, identity

PROMOTE = 0.7
"""The confidence at which a tuple becomes an example."""

_FIRM_FLOOR, _LOOSE_FLOOR = 0.7, 0.25
"""What is left of a tuple's confidence if its shape is unheard of: more where markup bounds every field."""


def judge(
    relation: Relation,
    born: Mapping[Layout, int],
    matches: Mapping[Layout, Sequence[Match]],
    before: Verdict,
) -> Verdict:
    """Everything is weighed anew in each iteration, so a tuple or layout that was believed can be withdrawn."""
    knowledge = Knowledge(relation, [belief for belief in before.beliefs.values() if belief.confidence >= PROMOTE])
    claims: list[Claim] = []
    patterns, refusals = [], []
    for layout, first in born.items():
        trial = try_layout(layout, first, _trimmed(layout, matches[layout], knowledge), knowledge)
        scoped = list(_scoped(layout, trial, first))
        patterns += scoped
        claims += _claims(trial, scoped, knowledge)
        if not scoped:
            refusals.append(f"the pattern {layout} {trial.refusal or _objection(trial)}")
    claims = winning_claims(claims)
    beliefs = _beliefs(claims, relation, before)
    trusted = [belief for belief in beliefs.values() if belief.confidence >= TRUSTED]
    mended = {n: corrections(trusted, n, relation.key) for n in range(len(relation.fields)) if n not in relation.key}
    if any(mended.values()):
        beliefs = _beliefs(_respelled(claims, mended), relation, before)
    if knowledge.is_functional:
        beliefs = reconcile(beliefs, knowledge)
    floor = min(relation.min_confidence, PROMOTE)
    return Verdict({key: belief for key, belief in beliefs.items() if belief.confidence >= floor}, patterns, refusals)


def _trimmed(layout: Layout, matches: Sequence[Match], knowledge: Knowledge) -> Iterator[Match]:
    open_ended = layout.open_ended
    for match in matches:
        values = tuple(
            knowledge.shapes[n].trim(value) if n in open_ended else value for n, value in enumerate(match.values)
        )
        yield match if values == match.values else match._replace(values=values)


def _objection(trial: Trial) -> str:
    tally = trial.tally
    return (
        f"agrees with {len(tally.agreeing)} known tuples, but contradicts {len(tally.contradicting)} and reads "
        f"{len(tally.wrong)} wrong ones, or its values do not look like the examples"
    )


def _scoped(layout: Layout, trial: Trial, born: int) -> Iterator[Accepted]:
    """The layout under each of the fewest URL prefixes that take in the pages where it is trusted, and no others."""
    trust: defaultdict[str, float] = defaultdict(float)
    for listing in trial.listings:
        trust[listing.url] = max(trust[listing.url], listing.trust)
    groups = [(layout.url_prefix, sorted(trust))]
    while groups:
        prefix, urls = groups.pop()
        trusted = [trust[url] for url in urls if trust[url] >= TRUSTED]
        if trusted and len(trusted) == len(urls):
            yield Accepted(replace(layout, url_prefix=prefix), len(trial.tally.agreeing), fmean(trusted), born)
        elif trusted:
            shared, parts = len(shared_start(urls)), defaultdict(list)
            for url in urls:
                parts[url[: url.find("/", shared) + 1 or None]].append(url)
            groups += parts.items()


def _claims(trial: Trial, scoped: Sequence[Accepted], knowledge: Knowledge) -> Iterator[Claim]:
    layouts = {a.pattern.url_prefix: a.pattern for a in scoped if isinstance(a.pattern, Layout)}
    support = len(trial.tally.confirming)
    lengths = sorted(set(map(len, layouts)), reverse=True)
    for listing in trial.listings if layouts else ():
        any_layout = next(iter(layouts.values()))
        layout = next((layouts[listing.url[:n]] for n in lengths if listing.url[:n] in layouts), any_layout)
        floor = _FIRM_FLOOR if layout.is_firm else _LOOSE_FLOOR
        for match, fit in zip(listing.matches, listing.fits, strict=True):
            if not knowledge.is_wrong(match.values):
                yield Claim(listing.trust * (floor + (1 - floor) * fit), support, scoped[0].iteration, layout, match)


def _beliefs(claims: Iterable[Claim], relation: Relation, before: Verdict) -> dict[Values, Belief]:
    by_tuple = defaultdict(list)
    for claim in claims:
        by_tuple[identity(claim.match.values)].append(claim)
    beliefs = {key: _belief(found, before.beliefs.get(key)) for key, found in by_tuple.items()}
    for seed in relation.seeds:
        read = beliefs.get(identity(seed))
        beliefs[identity(seed)] = Belief(seed, 1.0, 0, read.evidence if read else ())
    return beliefs


def _respelled(claims: Iterable[Claim], mended: Mapping[int, Mapping[str, str]]) -> Iterator[Claim]:
    for claim in claims:
        values = tuple(mended.get(n, {}).get(essence(value), value) for n, value in enumerate(claim.match.values))
        yield claim._replace(match=claim.match._replace(values=values))


def _belief(claims: list[Claim], before: Belief | None) -> Belief:
    """Sites, and kinds of record within a site, are independent witnesses. Further pages of one kind are not."""
    claims.sort(key=lambda claim: (-claim.confidence, claim.match))
    claims = [claim for claim in claims if claim.confidence >= TRUSTED] or claims[:1]
    witnesses = {(site_of(claim.match.url), claim.layout.context): claim.confidence for claim in reversed(claims)}
    confidence = 1 - prod(1 - confidence for confidence in sorted(witnesses.values()))
    evidence = [Evidence(claim.layout, claim.match) for claim in claims]
    iteration = before.iteration if before else min(claim.iteration for claim in claims)
    return Belief(_spelling(claims), confidence, iteration, evidence)


def _spelling(claims: Sequence[Claim]) -> Values:
    """Each site has one vote, which is cast by the layout that is nearest to the examples."""
    votes: dict[str, Values] = {}
    for claim in sorted(claims, key=lambda claim: (claim.iteration, -claim.support)):
        votes.setdefault(site_of(claim.match.url), claim.match.values)
    return Counter(votes.values()).most_common(1)[0][0]
