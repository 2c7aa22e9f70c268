"""The inverted index: from a key to the documents that have it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from operators.arrays import Floats, Ints, find, renumber
from operators.wim.kernels.text.bags import Texts, sizes_of


@dataclass(frozen=True)
class Index:
    """Documents with equal bags are copies. Only the first, their original, is in the postings."""

    vocabulary: Ints
    """The keys, sorted."""
    frequency: Ints
    """How many documents have each key, copies included."""
    postings: csr_array
    """A row for each key, with its count in each document."""
    original: Ints
    lengths: Ints
    """How many keys each document has, repeats included."""
    norms: Floats
    """The length of each document's TF-IDF vector."""

    @classmethod
    def of(cls, documents: Texts) -> "Index":
        keys, size = documents.keys, len(documents)
        _, firsts, print_of = np.unique(documents.prints, return_index=True, return_inverse=True)
        original = firsts[print_of]
        vocabulary, columns = renumber(keys.indices)
        frequency = np.bincount(columns, minlength=len(vocabulary))
        counts = csr_array((keys.data, columns, keys.indptr), shape=(size, len(vocabulary)))
        norms = np.sqrt(counts.astype(np.float64).power(2) @ tfidf_weight(frequency, size) ** 2)
        lengths = counts @ np.ones(len(vocabulary), np.int64)
        is_original = original == np.arange(size)
        kept = np.repeat(is_original, sizes_of(keys))
        bounds = np.concatenate([[0], np.cumsum(sizes_of(keys) * is_original)])
        originals = csr_array((keys.data[kept], columns[kept], bounds), shape=counts.shape)
        return cls(vocabulary, frequency, originals.T.tocsr(), original, lengths, norms)

    def look_up(self, keys: Ints) -> tuple[Ints, Ints]:
        """Each key's row in the postings and its frequency. The row means nothing where the frequency is 0."""
        rows, known = find(self.vocabulary, keys)
        frequency = np.zeros(len(keys), np.int64)
        frequency[known] = self.frequency[rows[known]]
        return rows, frequency


def tfidf_weight(frequency: Ints, documents: int) -> Floats:
    return np.asarray(1 + np.log((1 + documents) / (1 + frequency)))
