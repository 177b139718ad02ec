"""Every Python that a command starts imports this, where a worktree cannot be mounted at the project's path.

An editable install leads to the user's checkout. From here on it leads to the worktree. This runs in the project's
own Python, which may be an old one, so it uses nothing of ours.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location

_CHECKOUT, _WORKTREE = os.environ.get("SYTHORIA_CHECKOUT"), os.environ.get("SYTHORIA_WORKTREE_FOLDER", "")


def _bent(path: str) -> str:
    """What is installed in the project's environment stays where it is."""
    real = os.path.realpath(path)
    if not path or not _CHECKOUT or not (real + os.sep).startswith(_CHECKOUT + os.sep):
        return path
    if "site-packages" in real.split(os.sep) or real.startswith(os.path.realpath(sys.base_prefix) + os.sep):
        return path
    return _WORKTREE + real[len(_CHECKOUT) :]


class _Finder:
    """For installs that bring a finder of their own, and for whatever joins the search path later."""

    def find_spec(self, name: str, path: list[str] | None = None, target: object = None) -> ModuleSpec | None:
        for finder in sys.meta_path:
            spec = (
                finder.find_spec(name, path)
                if hasattr(finder, "find_spec") and not isinstance(finder, _Finder)
                else None
            )
            if spec is None:
                continue
            if not spec.has_location or not spec.origin or (origin := _bent(spec.origin)) == spec.origin:
                return spec
            if not os.path.exists(origin):
                raise ModuleNotFoundError(f"No module named {name!r} in the worktree, only in the project", name=name)
            return spec_from_file_location(name, origin)
        return None


def _start() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [_bent(entry) for entry in sys.path if entry != here]
    sys.meta_path.insert(0, _Finder())  # type: ignore[arg-type]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)  # the one that ours came before
    except ImportError:
        sys.modules[__name__] = ours


if __name__ == "sitecustomize":
    _start()
