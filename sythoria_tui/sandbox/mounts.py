"""The file system as a confined command sees it, in bubblewrap's words."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from sythoria_tui.sandbox.system import Unavailable

TMP = Path("/tmp")
_MOST_MOUNTS = 1000  # bubblewrap takes 9,000 words, and its time grows with the square of the mounts
_Kind = Literal["private", "shown", "writable", "read-only", "hidden"]


@dataclass
class Layout:
    """All else can be read, and not written. Paths are resolved, and exist. The deepest rule for a path holds."""

    private_tmp: Path
    blank: Callable[[Path], Path]  # gives the file that is seen in place of a hidden one
    shown: list[Path] = field(default_factory=list)  # within /tmp or a hidden folder
    writable: list[Path] = field(default_factory=list)
    read_only: list[Path] = field(default_factory=list)
    fixed: list[Path] = field(default_factory=list)  # read-only, and no folder above it can be renamed
    hidden: list[Path] = field(default_factory=list)
    stand_ins: dict[Path, Path] = field(default_factory=dict)  # a file, and the one that is seen in its place
    on_disk: Callable[[Path], Path | None] = Path  # where a path is for us, who are outside

    def arguments(self) -> list[str]:
        rules = self._rules()
        pins = _pins(rules, set(self.fixed))
        if len(rules) + sum(map(len, pins.values())) > _MOST_MOUNTS:
            raise Unavailable(
                f"over {_MOST_MOUNTS:,} files and folders would have to be protected one by one. "
                "List their folders in .sythoriaignore, which hides each as a whole."
            )
        words: list[str | Path] = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        last: list[str | Path] = []
        for path, kind in rules.items():
            if kind == "private":
                words += ["--bind", self.private_tmp, path]
            elif kind == "writable":
                # A folder that is a mount point cannot be renamed, even where a later mount covers it.
                words += ["--ro-bind", path, path] * (path in pins)
                words += [word for pin in sorted(pins.get(path, ()), reverse=True) for word in ("--tmpfs", pin)]
                words += ["--bind", path, path]
            elif kind != "hidden":
                words += ["--ro-bind", path, path]
            elif os.path.isdir(self.on_disk(path) or path):
                words += ["--tmpfs", path]
                last += ["--remount-ro", path]
            else:
                words += ["--ro-bind", self.blank(path), path]
        last += [word for path, stand_in in self.stand_ins.items() for word in ("--ro-bind", stand_in, path)]
        return [*map(str, words + last)]

    def _rules(self) -> dict[Path, _Kind]:
        """From the top down, without those that would change nothing."""
        wanted: dict[Path, _Kind] = {TMP: "private"}
        wanted |= dict.fromkeys(self.shown, "shown")
        wanted |= dict.fromkeys(self.writable, "writable")
        wanted |= {path: "read-only" for path in self.read_only + self.fixed if wanted.get(path) != "shown"}
        wanted |= dict.fromkeys(self.hidden, "hidden")
        rules: dict[Path, _Kind] = {}
        for path, kind in sorted(wanted.items(), key=lambda rule: rule[0].parts):
            around = next((rules[folder] for folder in path.parents if folder in rules), "shown")
            needed = {
                "shown": around in ("private", "hidden"),
                "read-only": around == "writable" or path in self.writable,
                "hidden": around not in ("private", "hidden"),
            }
            if needed.get(kind, True):
                rules[path] = kind
        return rules


def _pins(rules: dict[Path, _Kind], fixed: set[Path]) -> dict[Path, set[Path]]:
    """For each writable folder, those in it that must keep their names, or a path would move from under its rule."""
    pins: dict[Path, set[Path]] = {}
    for path in (path for path, kind in rules.items() if kind == "hidden" or path in fixed):
        between: list[Path] = []
        for folder in path.parents:
            if between and rules.get(folder) == "writable":
                pins.setdefault(folder, set()).update(between)
            between = [] if folder in rules else [*between, folder]
    return pins
