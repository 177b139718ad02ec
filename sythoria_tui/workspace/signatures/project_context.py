"""A snapshot of a project, and its signature map as text."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from sythoria_tui.domain.entries import Attachment
from sythoria_tui.domain.text import counted, visible_controls

Kind = Literal["class", "function", "method", "scope"]
_FIRST_TRY = 256


class Signature(Struct, frozen=True, gc=False):
    name: str
    text: str
    line: int  # of the name, from 1
    kind: Kind = "function"  # a class is any named type; a scope is a namespace, a module or an impl block
    depth: int = 0  # it belongs to the nearest earlier signature of less depth
    references: int = 0
    span: tuple[int, int] = (0, 0)  # the first and last line of the whole definition


class SourceFile(Struct, frozen=True):
    path: str  # relative to the root, with forward slashes
    signatures: tuple[Signature, ...] = ()


class Skipped(Struct, frozen=True, kw_only=True):
    """How many files with a source file's name were not mapped."""

    binary: int = 0
    generated: int = 0
    huge: int = 0
    unreadable: int = 0


class ProjectContext(Struct, frozen=True, kw_only=True):
    root: Path
    files: tuple[SourceFile, ...] = ()
    skipped: Skipped = Skipped()
    instructions: tuple[Attachment, ...] = ()
    problems: tuple[str, ...] = ()  # what could not be read, in words for the user

    def render(self, max_tokens: int | None, count: Callable[[str], int]) -> str:
        """The map, without the instructions, in at most `max_tokens` by `count`. Empty if nothing fits."""
        outline = _Outline(self)
        if max_tokens is None:
            return outline.text(range(len(outline.rows)))
        ranked = outline.most_referenced_first()

        def cost(kept: int) -> int:
            return count(outline.text(sorted(ranked[:kept])))

        most = _FIRST_TRY  # doubling from here counts text in proportion to the budget, not to the project
        while cost(most) <= max_tokens:
            if most >= len(ranked):
                return outline.text(range(len(ranked)))
            most *= 2
        kept = bisect_right(range(min(most, len(ranked))), max_tokens, key=cost) - 1
        return outline.text(sorted(ranked[:kept])) if kept >= 0 else ""


class _Outline:
    def __init__(self, context: ProjectContext) -> None:
        self._skipped = context.skipped
        self.rows = [(file.path, signature) for file in context.files for signature in file.signatures]

    def most_referenced_first(self) -> list[int]:
        """Row numbers, each after those of the rows that enclose it."""
        parents = self._parents()
        weights = [(-signature.references, signature.depth) for _, signature in self.rows]
        ranked: dict[int, None] = {}
        for row in sorted(range(len(weights)), key=weights.__getitem__):
            missing = []
            while row >= 0 and row not in ranked:
                missing.append(row)
                row = parents[row]
            ranked.update(dict.fromkeys(reversed(missing)))
        return list(ranked)

    def text(self, rows: Iterable[int]) -> str:
        lines, shown, current = [], 0, None
        for row in rows:
            path, signature = self.rows[row]
            if path != current:
                lines.append(current := path)
            lines.append(f"{'  ' * (signature.depth + 1)}{signature.line}: {signature.text}")
            shown += 1
        if left_out := len(self.rows) - shown:
            lines.append(f"[{left_out:,} of {counted(len(self.rows), 'signature')} left out]")
        if skipped := [f"{files:,} {why}" for why, files in structs.asdict(self._skipped).items() if files]:
            lines.append(f"[files skipped: {', '.join(skipped)}]")
        return "\n".join(line if line.isprintable() else visible_controls(line).replace("\n", "␊") for line in lines)

    def _parents(self) -> list[int]:
        parents: list[int] = []
        for row, (path, signature) in enumerate(self.rows):
            parent = row - 1
            while parent >= 0 and (self.rows[parent][0] != path or self.rows[parent][1].depth >= signature.depth):
                parent = parents[parent]
            parents.append(parent)
        return parents
