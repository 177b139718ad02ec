"""Making text fit a number of tokens."""

from collections.abc import Callable, Iterable

from sythoria_tui.domain.patterns import lazy_re

Cost = Callable[[str], int]
_CHARACTERS_PER_TOKEN = 4
_CLOSE_ENOUGH = 0.95
_TRIES = 8
_FRONT = 0.65
_LONGEST_WORD = 120  # such as a path, or the name of a test
_WORD = lazy_re(r"[!-~]+\s")


def largest(render: Callable[[int], str], most: int, room: int, cost: Cost) -> int:
    """About the largest size up to `most` whose rendering costs no more than `room`; 0 where none does."""
    fits, too_large, size = 0, most + 1, min(most, max(room, 1) * _CHARACTERS_PER_TOKEN)
    tries = 0
    while fits < size < too_large and (tries < _TRIES or not fits):
        tries += 1
        spent = max(cost(render(size)), 1)
        if spent > room:
            too_large = size
        elif spent >= room * _CLOSE_ENOUGH:
            return size
        else:
            fits = size
        guess = min(most, int(size * room * 0.98 / spent))
        size = guess if fits < guess < too_large and tries < _TRIES // 2 else (fits + too_large) // 2
    return fits


def fitted(render: Callable[[int], str], most: int, room: int, cost: Cost) -> str:
    return render(largest(render, most, room, cost))


def at_a_word(line: str, size: int) -> str:
    return line if len(line) <= size else _start(line, size - 2).rstrip() + " …"


def _start(text: str, size: int) -> str:
    """Up to a line break where one is near, else up to a space. Only a text without words is cut anywhere."""
    near = max(min(size // 2, size - _LONGEST_WORD), 0)
    for mark in "\n ":
        if (place := text.rfind(mark, near, size)) >= 0:
            return text[: place + 1]
    return "" if not near and _WORD.match(text, 0, _LONGEST_WORD) else text[:size]


def _end(text: str, size: int) -> str:
    """Likewise."""
    return _start(text[: -size - _LONGEST_WORD : -1], size + 1)[-2::-1] if size else ""


def ends(text: str, size: int, advice: str = "") -> str:
    """A beginning and an end of at most `size` characters together."""
    if size >= len(text):
        return text
    head = _start(text, int(size * _FRONT))
    tail = _end(text, size - len(head))
    cut = len(text) - len(head) - len(tail)
    return "\n".join(filter(None, [head.removesuffix("\n"), f"[… {cut:,} characters cut{advice} …]", tail]))


def shortened(text: str, room: int, cost: Cost, advice: str = "") -> str:
    return fitted(lambda size: ends(text, size, advice), len(text), room, cost)


def recall_advice(seq: int) -> str:
    return f'; recall "#{seq}" has all of it'


def fair_share(sizes: Iterable[int], room: int) -> int:
    """The cap that makes the sizes fit the room together. Small ones stay whole."""
    ordered = sorted(sizes)
    left = room
    for place, size in enumerate(ordered):
        if size * (len(ordered) - place) > left:
            return max(left // (len(ordered) - place), 0)
        left -= size
    return room
