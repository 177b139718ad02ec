"""Where a path from the model or the user leads, and whether the model may go there."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from sythoria_tui.domain.errors import SythoriaError, ToolError
from sythoria_tui.domain.text import encodable, one_line
from sythoria_tui.domain.tools import ToolContext, nothing_denied
from sythoria_tui.workspace.files.ignore import names_in, protection
from sythoria_tui.workspace.files.layers import Layers, layers_of
from sythoria_tui.workspace.files.nearest import nearest_paths
from sythoria_tui.workspace.files.text import folded
from sythoria_tui.workspace.files.walk import walk

LONGEST_PATH = 4096


def as_named(name: str, context: ToolContext) -> Path:
    """The absolute path, with its links not yet followed."""
    if len(name) > LONGEST_PATH or "\0" in name or encodable(name) != name:
        raise ToolError(f"{one_line(name)} is not a valid path. Give one relative to the project.")
    path = _in_worktree(Path(os.path.abspath(context.root / os.path.expanduser(name))), context)
    return _respelled(path, _as_seen)


def followed(path: Path, context: ToolContext) -> Path:
    """The file that the path stands for."""
    if layers := _layers(context):
        return layers.resolved(path)
    return Path(os.path.realpath(_in_worktree(Path(os.path.realpath(path)), context)))


def on_disk(path: Path, context: ToolContext) -> Path:
    """Where to read a path that `followed` gave. A worktree's ignored files lie in the project until they change."""
    return layers.on_disk(path) if (layers := _layers(context)) else path


def make_writable(path: Path, context: ToolContext) -> None:
    """Gives a worktree its own copy of such a file."""
    if layers := _layers(context):
        layers.bring_up(path)


def in_any_case(path: Path) -> Path:
    """The existing path that differs only in letter case or the form of its accents, else the path itself."""
    return _respelled(path, folded)


def locate(name: str, context: ToolContext, *, writing: bool = False) -> Path:
    """The file or folder that a tool may use, with links resolved. It need not exist."""
    if not os.path.isdir(context.root):
        raise ToolError(f"The project's folder, {context.root}, was moved or deleted. Stop, and tell the user.")
    named = as_named(name, context)
    path = followed(named, context)
    if not path.is_relative_to(context.root):
        if not top_of(path, context) and path not in context.attached:
            raise ToolError(f"{name} leads outside the project. {_advice(name, context.root, context)}")
        if writing:
            raise ToolError(f"Cannot write {name}: it is outside the project, and may only be read.")
    for each in dict.fromkeys((named, path)):
        if writing and each.is_relative_to(context.root):
            parts = {part.lower() for part in each.relative_to(context.root).parts}
            if reserved := parts & {".git", ".sythoria", ".sythoriaignore"}:
                raise ToolError(f"Cannot write {name}: file tools never write in {min(reserved)}.")
        if path not in context.attached and (reason := protected(each, context)):
            raise withheld(name, reason)
    return path


def protected(path: Path, context: ToolContext) -> str:
    """Why a path of the project or of a readable folder is kept from the model; empty if it is not."""
    top = top_of(path, context)
    if not top:
        return ""
    if context.denied(path):
        return "one of the user's deny rules covers it"
    try:
        # Git may ignore the user's .sythoriaignore, and then the worktree has no copy of it.
        roots = filter(None, (top, _checkout(top, context)))
        return next(filter(None, (protection(root, root / path.relative_to(top)) for root in roots)), "")
    except SythoriaError as error:
        raise ToolError(str(error)) from error


def files_under(folder: Path, context: ToolContext) -> Iterator[str]:
    """Those that a search may see, relative to a folder that `locate` gave."""
    top = top_of(folder, context) or folder
    under = "/".join(folder.relative_to(top).parts)
    try:
        for name in _walk(top, under, context):
            if context.denied is nothing_denied or not _is_denied(top / name, context):  # spares most walks the cost
                yield name.removeprefix(f"{under}/")
    except SythoriaError as error:
        raise ToolError(str(error)) from error


def _walk(top: Path, under: str, context: ToolContext) -> Iterable[str]:
    own, layers = walk(top, under, _checkout(top, context)), _layers(context)
    if not layers or layers.stack(top / under) == [top / under]:
        return own
    tops = (Path(origin, top.relative_to(layers.tree)) for origin in layers.origins)
    names = {*own, *(name for each in tops for name in walk(each, under, context.checkout))}
    return sorted(name for name in names if layers.stack(top / name))


def _is_denied(path: Path, context: ToolContext) -> bool:
    return context.denied(path) or (os.path.islink(path) and context.denied(followed(path, context)))


def withheld(name: str, reason: str) -> ToolError:
    way = "Use the recall tool." if reason.startswith(".sythoria ") else "The user can attach a file with @path."
    return ToolError(f"{name} is protected: {reason}. {way}")


def missing(path: Path, context: ToolContext) -> ToolError:
    other = in_any_case(path)
    name = shown(path, context)
    top = top_of(path, context) or context.root
    advice = (
        f"Did you mean {shown(other, context)}?"
        if other != path and os.path.exists(other)
        else _advice(name, top, context)
    )
    return ToolError(f"{name} does not exist. {advice}")


def _advice(guess: str, top: Path, context: ToolContext) -> str:
    if nearest := nearest_paths(guess, files_under(top, context)):
        folder = "" if top == context.root else f"{shown(top, context)}/"
        return f"Did you mean {' or '.join(folder + name for name in nearest)}?"
    return "Give a path relative to the project; glob lists its files."


def shown(path: Path, context: ToolContext) -> str:
    return encodable((path.relative_to(context.root) if path.is_relative_to(context.root) else path).as_posix())


def top_of(path: Path, context: ToolContext) -> Path | None:
    """The project, else the widest readable folder, if it holds the path."""
    folders = (context.root, *sorted(context.readable, key=lambda folder: len(folder.parts)))
    return next((folder for folder in folders if path.is_relative_to(folder)), None)


def _layers(context: ToolContext) -> Layers | None:
    return layers_of(context.root) if context.checkout else None


def _checkout(top: Path, context: ToolContext) -> Path | None:
    return context.checkout if top == context.root else None


def _in_worktree(path: Path, context: ToolContext) -> Path:
    if context.checkout and path.is_relative_to(context.checkout) and not path.is_relative_to(context.root):
        return context.root / path.relative_to(context.checkout)
    return path


def _as_seen(name: str) -> str:
    """One spelling for names that look the same. macOS puts a narrow no-break space in a screenshot's."""
    return "".join(" " if unicodedata.category(each) == "Zs" else each for each in unicodedata.normalize("NFC", name))


def _respelled(path: Path, spelling: Callable[[str], str]) -> Path:
    if os.path.lexists(path):
        return path
    at = Path(path.anchor)
    for index, name in enumerate(path.parts[1:], 1):
        if not os.path.lexists(at / name):
            wanted = spelling(name)
            alike = [other for other in names_in(at) if spelling(other) == wanted]
            if len(alike) != 1:
                return at.joinpath(*path.parts[index:])
            name = alike[0]
        at /= name
    return at
