"""Which rules draw, and how each redraw is shared among them."""

from dataclasses import dataclass

import numpy as np

import flow
from operators.arrays import Floats, Ints
from operators.dice import page_rules, rules

_MEMORY = 0.8
"""What is left, after each redraw, of the weight of earlier ones."""
_FLOOR = 0.02


@dataclass(frozen=True)
class DrawRule:
    number: int
    description: str
    draw: rules.Draw
    smallest: int = 2
    """The least `max_size` at which it can give a set."""


RULES = (
    DrawRule(1, "two random words", rules.two_random_words),
    DrawRule(2, "a word of an interesting set, and a random word", rules.interesting_and_random_word),
    DrawRule(3, "a word from each of two interesting pairs", rules.words_of_two_pairs),
    DrawRule(4, "the union of two interesting sets", rules.union_of_two_sets, smallest=4),
    DrawRule(5, "three words whose pairs are interesting", rules.triangle_of_pairs, smallest=3),
    DrawRule(6, "two rare words of one page", page_rules.two_rare_words_of_a_page),
    DrawRule(7, "a set, and a word of a page that holds it", page_rules.set_and_word_of_its_page, smallest=3),
)
CLASSIC_RULES = RULES[:5]


@dataclass
class Yield(flow.Record):
    """A rule's record. It is paid for each of its sets that is among the `top` of its size when first judged."""

    drawn: int = flow.stored_as("drawn", 0)
    paid: int = flow.stored_as("paid", 0)
    lately_drawn: float = flow.stored_as("lately_drawn", 0)
    lately_paid: list[float] = flow.stored_as("lately_paid", [])
    """By size."""

    def record(self, drawn: int, paid: Ints) -> None:
        self.drawn += drawn
        self.paid += int(paid.sum())
        self.lately_drawn = _MEMORY * self.lately_drawn + drawn
        self.lately_paid = (_MEMORY * np.array(self.lately_paid or 0) + paid).tolist()


def adaptive_shares(yields: list[Yield]) -> Floats:
    """Each size hands out an equal part by what the rules have lately paid for a draw, so no size starves another."""
    if not all(record.lately_paid for record in yields):
        return np.full(len(yields), 1 / len(yields))
    rates = np.array([np.array(record.lately_paid) / (record.lately_drawn + 1) for record in yields])
    totals = rates.sum(axis=0)
    weights = (rates[:, totals > 0] / totals[totals > 0]).mean(axis=1) if totals.any() else np.zeros(len(yields))
    return np.asarray((weights + _FLOOR) / (weights + _FLOOR).sum())
