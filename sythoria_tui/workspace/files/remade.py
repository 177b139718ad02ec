"""Folders of dependencies and caches, which a tool can make again."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal

from sythoria_tui.workspace.files.ignore import names_in

Remade = Literal["", "dependencies", "cache"]
PACKAGES = frozenset({"node_modules", "site-packages", "dist-packages", "__pycache__"})  # too many files to enter
_DEPENDENCIES = PACKAGES - {"__pycache__"} | {"__pypackages__", "bower_components", "jspm_packages", ".eggs"}
_CACHES = frozenset(
    {
        *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".pytype", ".hypothesis", ".tox", ".nox"),
        *(".next", ".nuxt", ".svelte-kit", ".angular", ".astro", ".turbo", ".parcel-cache", ".vite", ".docusaurus"),
        *(".pnpm-store", ".sass-cache", ".gradle", ".dart_tool", ".stack-work", "dist-newstyle", "elm-stuff"),
        *(".zig-cache", "zig-cache", ".ccache", "DerivedData"),
    }
)
# These names are ordinary words, so they count only where git ignores them, beside the file of a tool that fills them.
_BESIDE: dict[str, tuple[Remade, set[str]]] = {
    "target": ("cache", {"Cargo.toml", "pom.xml", "build.sbt", "project.clj"}),
    "_build": ("cache", {"mix.exs", "dune-project", "rebar.config"}),
    ".build": ("cache", {"Package.swift"}),
    "vendor": ("dependencies", {"composer.json", "go.mod"}),
    "deps": ("dependencies", {"mix.exs"}),
    "Pods": ("dependencies", {"Podfile"}),
}
_IN_AN_ENVIRONMENT = frozenset(
    {"pyvenv.cfg", "bin", "Scripts", "lib", "lib64", "Lib", "include", "Include", "share", "etc", "man"}
    | {".gitignore", ".lock", "CACHEDIR.TAG"}
)


def remade(name: str, inside: Collection[str], beside: Collection[str], is_ignored: bool) -> Remade:
    """Of a folder, by its name and by the names in it and next to it."""
    if "pyvenv.cfg" in inside:  # `python -m venv` also accepts a folder that holds other things
        return "dependencies" if "venv" in name or _IN_AN_ENVIRONMENT.issuperset(inside) else ""
    if name in _DEPENDENCIES or "conda-meta" in inside or (is_ignored and name in (".venv", "venv")):
        return "dependencies"
    if name in _CACHES or "CACHEDIR.TAG" in inside:
        return "cache"
    kind, signs = _BESIDE.get(name, ("", set()))
    return kind if is_ignored and not signs.isdisjoint(beside) else ""


def remade_at(ignored_folder: Path) -> Remade:
    return remade(ignored_folder.name, names_in(ignored_folder), names_in(ignored_folder.parent), is_ignored=True)
