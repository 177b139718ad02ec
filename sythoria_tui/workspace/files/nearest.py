"""The real paths that a guessed one may stand for."""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.text import encodable
from sythoria_tui.workspace.files.text import folded

_MOST_LOOKED_AT = 50_000
_MOST_NAMED = 3
_ALIKE = 70  # percent


def nearest_paths(guess: str, files: Iterable[str]) -> list[str]:
    """The best first. The name counts most, then the folders."""
    from rapidfuzz import fuzz

    wanted = PurePosixPath(folded(guess.replace("\\", "/")).strip())
    scored = []
    for path in _paths(files):
        name = folded(path.rstrip("/").rpartition("/")[2])
        stem = name.rpartition(".")[0] or name
        likeness = fuzz.ratio(wanted.stem, stem)
        if likeness >= _ALIKE:
            tail = folded(path).rstrip("/")
            scored.append(
                (likeness + 20 * (name == wanted.name), fuzz.ratio(str(wanted)[-2 * len(tail) :], tail), path)
            )
    best = heapq.nsmallest(_MOST_NAMED, scored, key=lambda each: (-each[0], -each[1], each[2]))
    return [encodable(path) for score, _, path in best if score > best[0][0] - 20]


def _paths(files: Iterable[str]) -> Iterator[str]:
    """Files, and folders with a closing slash."""
    folders = {""}
    with suppress(SythoriaError):
        for path in islice(files, _MOST_LOOKED_AT):
            yield path
            while (path := path.rpartition("/")[0]) not in folders:
                folders.add(path)
                yield f"{path}/"
