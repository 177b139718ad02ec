"""What earlier scans found, by the content of each file."""

import os
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import msgspec

from sythoria_tui.folders import cache_folder
from sythoria_tui.workspace.files.whole import digest, write_atomic
from sythoria_tui.workspace.signatures.languages import PARSER_PACKAGES, Syntax
from sythoria_tui.workspace.signatures.project_context import Signature

_FORMAT = 2  # raise it whenever the same source would give another Extract
_PROJECTS_KEPT = 20


class Extract(msgspec.Struct, frozen=True, array_like=True):
    key: str = ""  # empty if it does not follow from the file's content
    signatures: tuple[Signature, ...] = ()
    mentions: str = ""  # names, each as often as it counts; one string loads faster and smaller than a table
    skipped: str = ""  # a field of Skipped


class _Stored(msgspec.Struct):
    version: str
    extracts: list[Extract]


def key_of(data: bytes, syntax: Syntax) -> str:
    """Unlike a file's size and time, its content misses no change."""
    return f"{syntax.grammar} {digest(data)}"


class Cache:
    """One project's. A cache that cannot be read or written only costs time."""

    def __init__(self, root: Path, legacy: str) -> None:
        self._path = cache_folder() / "maps" / f"{digest(os.fsencode(root))[:32]}.msgpack"
        self._version = " ".join([str(_FORMAT), legacy, *map(_installed, PARSER_PACKAGES)])
        self.extracts: dict[str, Extract] = {}
        with suppress(OSError, ValueError, msgspec.DecodeError):
            stored = msgspec.msgpack.decode(self._path.read_bytes(), type=_Stored)
            if stored.version == self._version:
                self.extracts = {extract.key: extract for extract in stored.extracts}

    def save(self, extracts: Iterable[Extract]) -> None:
        kept = {extract.key: extract for extract in extracts if extract.key}
        if kept.keys() == self.extracts.keys():
            return
        with suppress(OSError):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds lines of the user's code
            write_atomic(self._path, msgspec.msgpack.encode(_Stored(self._version, list(kept.values()))))
            for old in sorted(self._path.parent.glob("*.msgpack"), key=os.path.getmtime)[:-_PROJECTS_KEPT]:
                old.unlink()


def _installed(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:  # a vendored copy has no metadata
        return "unknown"
