"""The project's own programs: those of its virtual environment and of its node_modules."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from sythoria_tui.workspace.files.ignore import repository_root
from sythoria_tui.workspace.files.layers import layers_of

_NAMES = (".venv", "venv", ".env", "env")


class Environment(NamedTuple):
    """Its paths are those that commands see."""

    folder: Path
    python: Path | None
    node: list[Path]

    @classmethod
    def of(cls, root: Path) -> "Environment":
        """The nearest ones count, up to the top of the repository."""
        layers, top = layers_of(root), repository_root(root)
        above = [each for each in root.parents if each.is_relative_to(top) and each != Path.home()]

        def found(*names: str, sign: str = "") -> list[Path]:
            paths = (folder / name for folder in (root, *above) for name in names)
            return [
                seen(path)
                for path in paths
                if os.path.exists(layers.on_disk(layers.resolved(path / sign)) if layers else path / sign)
            ]

        def seen(path: Path) -> Path:
            return layers.top / path.relative_to(layers.tree) if layers else path

        return cls(seen(root), next(iter(found(*_NAMES, sign="pyvenv.cfg")), None), found("node_modules/.bin"))

    def names(self) -> list[str]:
        return [Path(os.path.relpath(path, self.folder)).as_posix() for path in (self.python, *self.node[:1]) if path]

    def yields_to(self, variables: Mapping[str, str]) -> bool:
        """Whether the user has another Python environment active. Conda's base one is so without their choosing."""
        conda = variables.get("CONDA_PREFIX") if variables.get("CONDA_DEFAULT_ENV") != "base" else None
        active = variables.get("VIRTUAL_ENV") or conda
        return bool(self.python and active and os.path.realpath(active) != os.path.realpath(self.python))

    def activated(self, variables: Mapping[str, str]) -> dict[str, str]:
        if self.yields_to(variables):
            return dict(variables)
        folders = [*([self.python / "bin"] if self.python else []), *self.node]
        first = [str(folder) for folder in folders if os.pathsep not in str(folder)]
        search = {"PATH": os.pathsep.join([*first, variables.get("PATH") or os.defpath])} if first else {}
        return {**variables, **search} | ({"VIRTUAL_ENV": str(self.python)} if self.python else {})
