"""The user's secrets that we can know by their values: those in the environment and in protected files."""

import os
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.secrets import values_of
from sythoria_tui.workspace.files.text import USUAL_LEGACY, decode, with_lf
from sythoria_tui.workspace.files.whole import read_limited

_LARGEST_FILE = 1 << 20
_MOST_VALUES = 20_000
_ENTRY = lazy_re(  # of an env, INI, YAML, TOML or JSON file. One that is commented out may still be valid
    r"""^[ \t#;-]*+(?:export +)?["']?(?://\S+/:)?(?P<name>[\w.-]++)["']?[ \t]*+[=:][ \t]*+"""
    r"""(?:"(?P<double>(?:[^"\\]|\\.)*+)"|'(?P<single>[^']*+)'|(?P<bare>.*))"""
    r"""|(?<!\S)password[ \t]+(?P<netrc>\S+)""",
    re.MULTILINE,
)
_PGPASS = lazy_re(r"^(?:[^:\n#]*:){4}(.+)", re.MULTILINE)


class KnownSecrets:
    """A value stays known until the process ends, since one that was replaced may still be valid."""

    def __init__(self) -> None:
        self._values: frozenset[str] | None = None
        self._stamps: dict[str, tuple[int, int, int]] = {}
        self._learning = threading.Lock()

    @property
    def values(self) -> frozenset[str]:
        if self._values is None:
            self._values = frozenset(values_of(os.environ.items()))
        return self._values

    def learn(self, paths: Iterable[str], legacy_encoding: str = USUAL_LEGACY) -> None:
        """Reads those of the files that are new or have changed. It blocks."""
        with self._learning:
            found = set(self.values)
            for path in paths:
                with suppress(OSError, SythoriaError):
                    status = os.stat(path)
                    stamp = status.st_ino, status.st_size, status.st_ctime_ns
                    if self._stamps.get(path) != stamp and len(found) < _MOST_VALUES:
                        self._stamps[path] = stamp
                        text = with_lf(decode(read_limited(path, _LARGEST_FILE), legacy_encoding))
                        found |= values_of(_entries(text, os.path.basename(path)))
            if len(found) > len(self.values):
                self._values = frozenset(found)

    def learn_shapes(self, path: Path, legacy_encoding: str) -> None:
        """Of a file that is not protected, only what has a secret's shape. It blocks."""
        with self._learning, suppress(OSError, SythoriaError):
            text = decode(read_limited(path, _LARGEST_FILE), legacy_encoding)
            if found := values_of([("", text)]) - self.values:
                self._values = self.values | found


def _entries(text: str, name: str) -> Iterator[tuple[str, str]]:
    yield "", text  # for what has a secret's shape
    if name == ".pgpass":
        yield from (("password", value) for value in _PGPASS.findall(text))
    for found in _ENTRY.finditer(text):
        value = found[found.lastgroup or 0]
        if found["bare"]:
            value = re.split(r"\s#", value)[0]
        yield from ((found["name"] or "password", each) for each in {value, re.sub(r'\\(["\\$])', r"\1", value)})
