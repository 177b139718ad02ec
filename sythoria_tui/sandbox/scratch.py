"""A sandbox's own files: its /tmp, its cache, and the blank files that are seen in place of a secret."""

import os
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.sandbox.credentials import without_credentials
from sythoria_tui.sandbox.mounts import TMP
from sythoria_tui.sandbox.namespace import Mounts, Namespace
from sythoria_tui.sandbox.system import Unavailable, outside

_PREFIX = "sythoria-sandbox-"
_CACHE = ".cache"
_TEMPORARY = ".tmp"  # in /tmp itself, a name that a program wants may be borrowed, and so read-only
_LARGEST_COPY = 16 << 20
_IN_TMP = lazy_re(r"(?<![\w.-])/tmp/([\w.@+,=-]+)")
# These caches hold what was downloaded or installed, which cannot be had again without a network.
_INSTALLED = ("pypoetry", "pre-commit", "node", "ms-playwright", "puppeteer", "Cypress", "huggingface", "torch", "deno")
# Maven and Composer stop at a settings file with nothing in it.
_NEVER_EMPTY = {"settings.xml": "<settings/>\n", "auth.json": "{}\n"}
_QUIET = {"npm_config_update_notifier": "false", "UV_LINK_MODE": "copy"}  # no link crosses a mount
_UNREACHABLE = lazy_re(
    r"(?i:(?:http|https|ftp|all)_proxy)|SSH_AUTH_SOCK|DBUS_SESSION_BUS_ADDRESS|DISPLAY|WAYLAND_DISPLAY|TMUX"
    r"|(?:UV|PIP|RUFF|MYPY)_CACHE_DIR|GOCACHE|NPM_CONFIG_CACHE|PYTHONPYCACHEPREFIX"
)


class Scratch:
    def __init__(self, project: Path) -> None:
        places = outside([project], [tempfile.gettempdir(), str(TMP), "/var/tmp"])
        self._temporary = tempfile.TemporaryDirectory(prefix=_PREFIX, dir=places[0], ignore_cleanup_errors=True)
        self.folder = Path(os.path.realpath(self._temporary.name))
        self.tmp = self.folder / "tmp"
        self._borrowed: set[str] = set()
        self._copied: dict[str, tuple[int, int] | None] = {}
        (self.folder / "empty").touch()
        for name, text in _NEVER_EMPTY.items():
            (self.folder / name).write_text(text)
        for name in (_CACHE, _TEMPORARY):
            (self.tmp / name).mkdir(parents=True)
        usual_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
        for name in _INSTALLED:
            if os.path.isdir(usual_cache / name):
                (self.tmp / _CACHE / name).symlink_to(usual_cache / name)

    def blank(self, secret: Path) -> Path:
        """The file that is seen in its place."""
        return self.folder / (secret.name if secret.name in _NEVER_EMPTY else "empty")

    def environment(self, usual: Mapping[str, str], tmp: Path) -> dict[str, str]:
        """`tmp` is where the command finds our /tmp."""
        cache = tmp / _CACHE
        kept = {name: value for name, value in without_credentials(usual).items() if not _UNREACHABLE.fullmatch(name)}
        caches = {"XDG_CACHE_HOME": cache, "npm_config_cache": cache / "npm", "CCACHE_DIR": cache / "ccache"}
        places = caches | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), tmp / _TEMPORARY)
        for name, folder in _download_caches().items():
            places |= {} if folder.is_dir() else {name: cache / name.lower()}
        return kept | {name: str(path) for name, path in places.items()} | _QUIET

    def layered_caches(self, within: Sequence[str], writable: Sequence[Path]) -> Namespace | None:
        """Cargo and Go download into the home folder. Commands get what is there, and write to a layer of ours."""
        mounts = Mounts(self.folder)
        for folder in _download_caches().values():
            is_apart = outside(writable, [str(folder)]) and not any(each.is_relative_to(folder) for each in writable)
            if folder.is_dir() and is_apart:
                mounts.overlay(folder, mounts.new_folder(), [folder])
        with suppress(Unavailable):
            return Namespace(mounts, within, writable) if mounts.steps else None
        return None

    def borrow(self, needed: Iterable[Path], texts: Iterable[str], hidden: Collection[Path]) -> list[Path]:
        """The entries of the machine's /tmp to show in ours: those with a needed path, and those that a text names."""
        self._borrowed |= {path.parts[2] for path in needed if path.parts[:2] == TMP.parts and path != TMP}
        for name in {name for text in texts for name in _IN_TMP.findall(text)} - {".", ".."}:
            theirs = TMP / name
            if name.startswith(_PREFIX) or name in self._borrowed or theirs in hidden:
                continue
            with suppress(OSError):
                if stat.S_ISREG((status := theirs.lstat()).st_mode) and status.st_size <= _LARGEST_COPY:
                    self._copy(name)
                elif not os.path.lexists(self.tmp / name):
                    self._borrowed.add(name)
        shown = []
        for name in sorted(self._borrowed):
            theirs, ours = TMP / name, self.tmp / name
            if os.path.islink(ours):  # bubblewrap would follow it to make its mount point
                ours.unlink()
            if os.path.islink(theirs):  # a mount of what it points to would lie outside every other rule
                with suppress(OSError):
                    ours.symlink_to(os.readlink(theirs))
            elif os.path.isdir(theirs) or os.path.isfile(theirs):
                shown.append(theirs)
        return shown

    def _copy(self, name: str) -> None:
        """So that `> /tmp/out` works whatever the machine has there. A copy is renewed until a command changes it."""
        ours, copied = self.tmp / name, self._copied.get(name)
        if _stamp(ours) == copied != _stamp(TMP / name):
            copy = Path(shutil.copy2(TMP / name, self.folder / "copy"))
            self._copied[name] = _stamp(copy)
            copy.replace(ours)

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        with suppress(OSError, RecursionError):
            self._temporary.cleanup()  # also of folders that a command made read-only


def _download_caches() -> dict[str, Path]:
    """By the variable that moves each."""
    cargo = os.environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo")
    go = (os.environ.get("GOPATH") or os.path.expanduser("~/go")).split(os.pathsep)[0]
    return {"CARGO_HOME": Path(os.path.realpath(cargo)), "GOPATH": Path(os.path.realpath(os.path.join(go, "pkg")))}


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.lstat()
        return status.st_size, status.st_mtime_ns
    return None
