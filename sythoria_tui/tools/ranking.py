"""Ranking named things, such as tools and skills, by a few keywords."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Protocol, TypeVar

from sythoria_tui.domain.patterns import lazy_re

_NAME_WEIGHT = 3
_WORD = lazy_re(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[\u3040-\u9fff]|[^\W\d_A-Za-z\u3040-\u9fff]+")
_ENDING = lazy_re(r"(?<=...)(?:ies|ing|ed|es|e|y|(?<!s)s)$")


class Described(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def description(self) -> str: ...


T = TypeVar("T", bound=Described)


def ranked(things: Sequence[T], query: str) -> list[tuple[float, T]]:
    """The matches with their scores, best first. A word counts for more in a name, and the fewer things have it."""
    asked = _words(query)
    hits = [
        dict.fromkeys(asked & _words(each.description), 1) | dict.fromkeys(asked & _words(each.name), _NAME_WEIGHT)
        for each in things
    ]
    spread = Counter(word for hit in hits for word in hit)
    scored = [
        (math.fsum(weight * math.log(1 + len(things) / spread[word]) for word, weight in hit.items()), each)
        for hit, each in zip(hits, things, strict=True)
        if hit
    ]
    return sorted(scored, key=lambda pair: (-pair[0], len(pair[1].name)))


def _words(text: str) -> set[str]:
    return {_ENDING.sub("", word.casefold()) for word in _WORD.findall(text)}
