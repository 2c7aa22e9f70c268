"""What Search, Compare and CompGraph let a user set."""

from pydantic import Field

import flow
from operators.wim.kernels.text.measure import Method
from operators.wim.relations.relation import NewName


class TextOptions(flow.Options):
    method: Method
    """How two texts are scored. "and": the second has every word of the first. "or": the share of the first's words
    that the second has. "tfidf": the cosine of their TF-IDF vectors. "bm25": Okapi BM25. "total": they are identical.
    "shingles": the shingles in both, over those in either. "containment": those in both, over those in the first."""
    shingle_size: int = Field(5, ge=1, le=100)
    """The words in a shingle."""
    into: NewName = "sim"
    """The name of the score."""
