"""Listing a project's files."""

import os
from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from sythoria_tui.workspace.files.ignore import Rules, names_in, protection


def walk(root: Path, under: str = "", checkout: Path | None = None) -> Iterator[str]:
    """The files that are neither ignored nor protected, relative to root: a folder's own by name, then its folders'.

    `under` limits it to one folder, which git may ignore. An ignore file that cannot be read raises SythoriaError.
    Where root is a worktree of `checkout`, what is protected there is protected here.
    """
    root = root.resolve()
    inherited = Rules.above(root / under, root)
    if checkout:
        inherited = replace(inherited, own=Rules.above(checkout / under, checkout, git=False).own + inherited.own)
    pending = [(f"{under}/" if under else "", inherited)]
    while pending:
        prefix, rules = pending.pop()
        try:
            with os.scandir(root / prefix) as listing:
                entries = sorted(listing, key=attrgetter("name"))
        except OSError:
            continue
        rules = rules.with_files(root / prefix, (entry.name for entry in entries))
        if checkout:
            rules = replace(rules, own=rules.with_files(checkout / prefix, names_in(checkout / prefix)).own)
        folders = []
        for entry in entries:
            name, is_folder = entry.name, entry.is_dir(follow_symlinks=False)
            if name.lower() == ".git" or rules.protects(name, is_folder) or rules.ignores(name, is_folder):
                continue
            if is_folder:
                if not _is_junction(entry):
                    folders.append((f"{prefix}{name}/", rules.below(name)))
            elif entry.is_file(follow_symlinks=False) or _links_to_open_file(entry, root):
                yield prefix + name
        pending += reversed(folders)


def _is_junction(entry: os.DirEntry[str]) -> bool:
    return os.name == "nt" and Path(entry).resolve() != Path(entry)


def _links_to_open_file(entry: os.DirEntry[str], root: Path) -> bool:
    target = Path(os.path.realpath(entry))
    return target.is_relative_to(root) and os.path.isfile(target) and not protection(root, target)
