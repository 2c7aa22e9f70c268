"""Connected components."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from operators.arrays import Ints


def first_members(links: csr_array, strong: bool = False) -> Ints:
    """For each node, the lowest-numbered node of its component."""
    count, labels = connected_components(links, connection="strong" if strong else "weak")
    firsts = np.full(count, len(labels))
    np.minimum.at(firsts, labels, np.arange(len(labels)))
    return np.asarray(firsts[labels])
