"""What is to be done to each of the user's files, and what stands in its way. Nothing here writes one."""

import os
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from sythoria_tui.domain.text import first_few
from sythoria_tui.workspace.merging.merge import Merged
from sythoria_tui.workspace.merging.versions import is_folder, look, look_for_file, parents

_MOST_NAMED = 20


@dataclass
class Plan:
    top: Path  # every path is relative to it
    writes: dict[str, Merged] = field(default_factory=dict)
    removals: set[str] = field(default_factory=set)
    emptied: set[str] = field(default_factory=set)  # folders to remove
    folders: dict[str, int] = field(default_factory=dict)  # those to have, each with its permissions
    seen: dict[str, str] = field(default_factory=dict)  # the fingerprint of each file that the merge was given

    def needed(self) -> set[str]:
        """The folders that must be there in the end."""
        return {parent for path in (*self.writes, *self.folders) for parent in parents(path)} | self.folders.keys()

    def remove_if_empty(self, folders: Iterable[str]) -> None:
        """Those of the folders that the removals leave empty go too, as do empty ones in the place of a new file."""
        wanted = set(folders)
        for path in self.writes:
            if is_folder(self.top, path):
                wanted |= {Path(folder).relative_to(self.top).as_posix() for folder, _, _ in os.walk(self.top / path)}
        gone = set(self.removals)
        for folder in sorted(wanted - self.needed(), reverse=True):
            if is_folder(self.top, folder) and all(
                f"{folder}/{name}" in gone for name in os.listdir(self.top / folder)
            ):
                gone.add(folder)
        self.emptied = gone - self.removals

    def obstacles(self) -> Iterator[tuple[str, str]]:
        """Each path that cannot be made, with the reason."""
        top = self.top
        blocked = {path for path in self.needed() - self.removals if path in self.writes or look_for_file(top, path)}
        removed = {_folded(path): path for path in self.removals}
        for path in self.writes:
            twin = removed.get(_folded(path))
            if twin and look(top, path) and os.path.samestat(os.lstat(top / path), os.lstat(top / twin)):
                yield path, f"your disk cannot tell it from {twin}, so rename it by hand"
            elif in_the_way := blocked.intersection(parents(path)):
                yield path, f"your {min(in_the_way)} is not a folder"
            elif path not in self.emptied and is_folder(top, path):
                yield path, "you have a folder of that name, with files in it"
        for path in self.folders:
            if in_the_way := blocked.intersection([*parents(path), path]):
                yield path, f"your {min(in_the_way)} is not a folder"


def first(names: Iterable[str]) -> list[str]:
    """In order, and as many as a message has room for."""
    return first_few(sorted(names), _MOST_NAMED)


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()
