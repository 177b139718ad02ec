"""A search's result in less room. The lines around the hits give way first, and the hits last."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator

from msgspec import Struct

from sythoria_tui.context.shorten import at_a_word
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import counted

_ROW = lazy_re(r"(\d{1,10})([:-])")
_WIDTH = 160
_PLACES = 4


class _File(Struct, frozen=True):
    name: str
    rows: list[tuple[int, int, str]]  # each one's number, its distance from a hit, and itself
    hits: list[str]


class Hits:
    """Read from the form in which grep gives them: each file's name, its rows, and a blank line."""

    def __init__(self, text: str, advice: str) -> None:
        self.files = [file for block in text.split("\n\n") if (file := _file(block)).hits]
        total = counted(sum(len(file.hits) for file in self.files), "hit")
        self._ending = f"[{total} in {counted(len(self.files), 'file')}, cut to fit{advice}]"

    def render(self, size: int) -> str:
        def most(limit: int, rendering: Callable[[int], str]) -> int:
            return bisect_right(range(limit + 1), size, key=lambda number: len(rendering(number))) - 1

        widest = max(distance for file in self.files for _, distance, _ in file.rows)
        if (around := most(widest, self._with_context)) >= 0:
            return self._with_context(around)
        if (each := most(max(len(file.hits) for file in self.files), self._first_hits)) > 0:
            return self._first_hits(each)
        if (shown := most(len(self.files), self._counts)) > 0:
            return self._counts(shown)
        return self._places(max(most(len(self.files), self._places), 0))

    def _with_context(self, around: int) -> str:
        return "\n\n".join([*("\n".join(_within(file, around)) for file in self.files), self._ending])

    def _first_hits(self, each: int) -> str:
        def block(file: _File) -> str:
            more = [f"… {len(file.hits) - each:,} more"] * (len(file.hits) > each)
            return "\n".join([file.name, *(at_a_word(hit, _WIDTH) for hit in file.hits[:each]), *more])

        return "\n\n".join([*map(block, self.files), self._ending])

    def _counts(self, files: int) -> str:
        """Not even one hit of each file fits."""
        ranked = sorted(self.files, key=lambda file: -len(file.hits))[:files]
        rows = (f"{file.name} ({len(file.hits)}) {at_a_word(file.hits[0], _WIDTH // 2)}" for file in ranked)
        return "\n".join(["[The files with the most hits, each with their number and the first:]", *rows, self._ending])

    def _places(self, files: int) -> str:
        """No line fits, but its number says where to read."""

        def row(file: _File) -> str:
            numbers = [hit.partition(":")[0] for hit in file.hits[:_PLACES]]
            return f"{file.name}:{','.join(numbers)}{'…' * (len(file.hits) > _PLACES)}"

        return "\n".join([*map(row, sorted(self.files, key=lambda file: -len(file.hits))[:files]), self._ending])


def _file(block: str) -> _File:
    name, *lines = block.split("\n")
    rows = [(int(row[1]), row[2] == ":", line) for line in lines if (row := _ROW.match(line))]
    places = [number for number, is_hit, _ in rows if is_hit]

    def distance(number: int) -> int:
        at = bisect_left(places, number)
        return min((abs(number - place) for place in places[max(at - 1, 0) : at + 1]), default=0)

    hits = [line for _, is_hit, line in rows if is_hit]
    return _File(name, [(number, distance(number), line) for number, _, line in rows], hits)


def _within(file: _File, around: int) -> Iterator[str]:
    yield file.name
    previous = 0
    for number, distance, line in file.rows:
        if distance <= around:
            if around and previous not in (0, number - 1):
                yield "--"
            previous = number
            yield line
