"""Giving a new worktree the project's ignored files: beneath it where mounts can be had, and by copy where asked."""

import os
import shutil
import stat
import unicodedata
from collections import Counter
from contextlib import suppress
from pathlib import Path, PurePath, PurePosixPath

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.progress import Progress
from sythoria_tui.features.worktrees.record import Record, note_stamps, root
from sythoria_tui.sandbox.view import Mounting
from sythoria_tui.workspace.files.ignore import is_secret_name, names_in
from sythoria_tui.workspace.files.layers import Beneath, Layers, Stored, layers_of, make_placeholder
from sythoria_tui.workspace.files.threads import current_stop
from sythoria_tui.workspace.git.runner import Git
from sythoria_tui.workspace.merging.jobs import WorkspaceError
from sythoria_tui.workspace.merging.versions import parents

THROWAWAY = lazy_re(
    r"(?:^|/)(?:\.sythoria|__pycache__|\.\w+[-_]cache|\.\w+cache|\.DS_Store)(?:/|$)|\.(?:sw[op]|tsbuildinfo)$"
)
# A mount point cannot be removed or replaced, and build scripts do just that to these. So they are copied.
# So is .claude, since hooks run without the mounts and may have their scripts there.
_OUTPUT = lazy_re(r"\.claude|dist|build|out|lib|esm|cjs|coverage|htmlcov|_?site|.*\.egg-info")
_LARGEST_OUTPUT, _LARGEST_SMALL_FILE, _MOST_COPIED, _MOST_IN_OUTPUT = 32 << 20, 128 << 10, 128 << 20, 1000
_MOST_MOUNTS = 100
_MOST_LACKING = 12
_MOST_FOLLOWED = 200  # a copied folder of more files holds dependencies, which a package manager changes as a whole


def pathspecs(names: tuple[str, ...]) -> list[str]:
    """For the setting worktree_copy."""
    specs = []
    for name in filter(str.strip, names):
        path = PurePath(name.strip())
        if path.anchor or ".." in path.parts or "\0" in name:
            raise WorkspaceError(f"worktree_copy names {name!r}, which is outside the project. Give a path inside it.")
        specs += [f":(glob){unicodedata.normalize(form, path.as_posix())}" for form in ("NFC", "NFD")]
    return specs


def provide(
    record: Record, ignored: list[str], wanted: list[str], mounting: Mounting, progress: Progress
) -> tuple[str, ...]:
    """`ignored` is git's list, in which a folder stands for its contents. Returns what the worktree lacks."""
    # Without its .sythoriaignore, the worktree would show the model what the checkout hides.
    named = [path for path in ignored if path.rpartition("/")[2].lower() == ".sythoriaignore"]
    source = layers_of(Path(record.top))
    if wanted and not source:  # another worktree's folder holds only a part, and the rest is beneath it
        listing = ("ls-files", "-z", "--full-name", "--others", "--ignored", "--exclude-standard")
        specs = [spec + contents for spec in wanted for contents in ("", "/**")]
        named += Git(Path(record.top, record.prefix)).fields(*listing, "--", *specs)
    copied = _copy_named(record, named, set(ignored), progress)
    whole = [PurePosixPath("/", record.prefix, spec.removeprefix(":(glob)")) for spec in wanted]
    rest = [
        path.rstrip("/")
        for path in ignored
        if not THROWAWAY.search(path)
        and not (
            os.path.lexists(record.tree / path)
            and (not path.endswith("/") or any(PurePosixPath("/", path).match(str(each)) for each in whole))
        )
    ]
    copied += _lay_beneath(record, rest, source, read_only=mounting == "binds") if mounting else []
    note_stamps(record, "copies", record.tree, copied)
    submodules = (f"{path}/" for path in record.submodules if names_in(Path(record.top, path)))
    return (*_lacking(record, [path for path in ignored if not THROWAWAY.search(path)]), *submodules)[:_MOST_LACKING]


def _lay_beneath(record: Record, paths: list[str], source: Layers | None, read_only: bool) -> list[str]:
    """Returns the files that were copied instead."""
    top, tree = Path(record.top), record.tree.resolve()
    if tree.is_relative_to(top) or (top.is_relative_to(root().resolve()) and not source):
        return []  # a mount would cover our own files, or would not be at the project's path
    beneath, small, room = dict[str, Beneath](), list[str](), _MOST_COPIED
    for path in sorted(paths, key=lambda path: (not os.path.isdir(top / path), path.count("/"), path)):
        current_stop().check()
        with suppress(OSError, IndexError):
            lowers = source.stack(top / path) if source else [top / path]
            status, is_full = lowers[0].lstat(), len(beneath) >= _MOST_MOUNTS
            files = None if source and path in source.beneath and lowers != [top / path] else _few(top, path, is_full)
            if files is not None and (size := sum(files.values())) <= room:
                small += files
                room -= size
            elif not is_full and (stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode)):
                beneath[path] = Beneath(stat.S_ISDIR(status.st_mode), tuple(map(str, lowers)))
    stored = Stored(
        top=str(source.top if source else top),
        common_dir=record.common_dir,
        origins=(str(top), *(source.origins if source else ())),
        beneath=beneath,
        read_only=read_only,
    )
    for path, entry in beneath.items():
        if not os.path.lexists(point := tree / path):
            point.parent.mkdir(parents=True, exist_ok=True)
            if entry.is_folder:
                point.mkdir(stat.S_IMODE(os.stat(entry.lowers[0]).st_mode) | stat.S_IRWXU)
            else:
                make_placeholder(point)
    Layers(tree, stored).save()
    copied = []
    for path in current_stop().guard(small):
        with suppress(FileNotFoundError, PermissionError):  # it has gone meanwhile, or is another user's
            if not os.path.lexists(tree / path):
                (tree / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(top / path, tree / path, follow_symlinks=False)
                copied.append(path)
    return copied


def _few(top: Path, path: str, must_copy: bool) -> dict[str, int] | None:
    """The files of an entry that is better copied than mounted, with their sizes."""
    status, name = os.lstat(top / path), path.rpartition("/")[2]
    if stat.S_ISLNK(status.st_mode):
        return {path: 0}
    if is_secret_name(name):
        return None
    if stat.S_ISREG(status.st_mode):
        return {path: status.st_size} if must_copy or status.st_size <= _LARGEST_SMALL_FILE else None
    if not (must_copy or _OUTPUT.fullmatch(name)) or (top / path).with_name("pyvenv.cfg").exists():
        return None
    files: dict[str, int] = {}
    for folder, folders, names in os.walk(top / path):
        for place in (Path(folder, each) for each in (*names, *folders)):
            if stat.S_ISREG((status := place.lstat()).st_mode) or stat.S_ISLNK(status.st_mode):
                files[place.relative_to(top).as_posix()] = status.st_size
        if len(files) > _MOST_IN_OUTPUT or sum(files.values()) > _LARGEST_OUTPUT:
            return None
    return files or None


def _lacking(record: Record, ignored: list[str]) -> list[str]:
    """The outermost first."""
    paths = (
        path
        for path in ignored
        if path.startswith(os.path.join(record.prefix, ""))
        and not path.endswith((".pyc", ".log"))
        and not os.path.lexists(record.tree / path)
    )
    return sorted(paths, key=lambda path: (path.rstrip("/").count("/"), not path.endswith("/"), path))


def _copy_named(record: Record, paths: list[str], ignored: set[str], progress: Progress) -> list[str]:
    """Returns the files of which no original is kept to merge against."""
    within = {path: next((each for each in parents(path) if f"{each}/" in ignored), path) for path in paths}
    sizes, copied = Counter(within.values()), []
    for done, path in enumerate(paths):
        current_stop().check()
        if done % 200 == 0:
            progress("Copying ignored files", done, len(paths))
        source, target = Path(record.top, path), record.tree / path
        if os.path.lexists(target):
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if path.endswith("/"):  # git does not look into a nested repository
            shutil.copytree(source, target, symlinks=True)
            copied += [each.relative_to(record.tree).as_posix() for each in target.rglob("*") if not each.is_dir()]
        elif sizes[within[path]] > _MOST_FOLLOWED:
            shutil.copy2(source, target, follow_symlinks=False)
            copied.append(path)
        else:
            original = record.originals / path  # a second copy, since a command may change the first in place
            original.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, original, follow_symlinks=False)
            shutil.copy2(original, target, follow_symlinks=False)
    return copied
