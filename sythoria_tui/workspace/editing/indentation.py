"""Carrying a model's indentation over into a file's."""

from fractions import Fraction

_TAB_WIDTH = 4
_OPENERS = (":", "{", "(", "[")


class Doubt(Exception):
    """The line could belong at more than one depth."""


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


class Reindenter:
    """Learns from each line of `old` beside the real one how the lines of `new` are meant."""

    def __init__(self, pairs: list[tuple[str, str]], new: list[str]) -> None:
        indents = [(indent_of(ours), indent_of(real)) for ours, real in pairs]
        filled = [line for line in new if line.strip()]
        self._first = indents[0]
        if _lacks_only_first_indent(indents, filled):
            indents = []
        wrong = {ours for ours, real in indents if ours != real}
        starts_right = bool(filled) and self._first[0] != self._first[1] == indent_of(filled[0])
        self._as_given = (
            starts_right or not wrong or (self._first[0] not in wrong and wrong.isdisjoint(map(indent_of, filled)))
        )
        self._levels = dict(indents)
        self._is_consistent = len(self._levels) == len(set(indents))

    def replacing(self, line: str, old: str, real: str) -> str:
        if line.strip() and indent_of(line) == indent_of(old):
            return indent_of(real) + line.lstrip()
        return self.added(line, is_first=False)

    def added(self, line: str, is_first: bool) -> str:
        indent = indent_of(line)
        if not line.strip():
            return line
        if is_first and indent == self._first[0]:
            return self._first[1] + line.lstrip()
        return line if self._as_given else self._converted(indent) + line.lstrip()

    def _converted(self, indent: str) -> str:
        if not self._is_consistent:
            raise Doubt
        if indent in self._levels:
            return self._levels[indent]
        (least, real_least), *_, (most, real_most) = sorted(2 * [*self._levels.items()], key=lambda pair: len(pair[0]))
        character = real_most[:1] or indent[:1]
        if len(most) > len(least):
            scale = Fraction(len(real_most) - len(real_least), len(most) - len(least))
        elif character == (most or indent)[:1]:
            scale = Fraction(1)
        elif most:
            scale = Fraction(len(real_most), len(most))
        else:
            scale = Fraction(1, _TAB_WIDTH) if character == "\t" else Fraction(_TAB_WIDTH)
        width = len(real_least) + (len(indent) - len(least)) * scale
        if scale <= 0 or width < 0 or width.denominator != 1:
            raise Doubt
        return character * int(width)


def _lacks_only_first_indent(indents: list[tuple[str, str]], new: list[str]) -> bool:
    """As when a model starts to copy at a line's first word."""
    (ours, real), *rest = indents
    if ours or rest:
        return not ours and all(ours == real for ours, real in rest)
    opens_block = bool(new) and new[0].rstrip().endswith(_OPENERS)
    return len(new) > 1 and len(indent_of(new[1])) >= len(real) + opens_block
