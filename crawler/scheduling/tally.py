"""Where scheduling notes what the user is to be told."""

import logging
from collections import defaultdict


class Tally:
    def __init__(self, counts: defaultdict[str, float], log: logging.Logger) -> None:
        self.counts = counts
        self.log = log
        self._errors: list[tuple[str, str]] = []

    def skip(self, label: str, count: int = 1) -> None:
        self.counts[f"skipped.{label}"] += count

    def error(self, url: str, reason: str) -> None:
        self._errors.append((url, reason))

    def take_errors(self) -> list[tuple[str, str]]:
        errors, self._errors = self._errors, []
        return errors
