"""A real shadow store, with no session around it."""

import subprocess
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from sythoria_tui.features.checkpoints import all_stores, taking_back
from sythoria_tui.features.checkpoints.contents import Contents
from sythoria_tui.features.checkpoints.history import files_in
from sythoria_tui.features.checkpoints.journal import Began
from sythoria_tui.features.checkpoints.store import ShadowStore
from sythoria_tui.workspace.scanner import Scanner


def scanners():
    return cache(lambda folder: Scanner(Path(folder)))


def wish(turn, root, paths=()):
    return Began("", turn, str(root), whole=not paths, by="edit" if paths else "command")


class Keeper:
    def __init__(self, root, owner="c0ffee", keys=()):
        self.root, self.home = root, all_stores.home_of(all_stores.place(), owner)
        self.home.mkdir(parents=True, exist_ok=True)
        (contents := Contents(self.home)).hide(keys)
        self.store = ShadowStore(self.home, contents, scanners())
        self.turns = max((turn.number for turn in self.store.history.turns), default=0)

    def begin(self, *paths, draft=None):
        """Of a command, or of a file tool that changes these paths."""
        return self.store.begin(wish(self.turns, self.root, paths), paths, draft).name

    @contextmanager
    def turn(self, *paths):
        self.turns += 1
        name = self.begin(*paths)
        yield
        self.store.end(name)
        self.store.tidy()

    def run(self, *commands):
        """In one turn."""
        self.turns += 1
        for command in commands:
            name = self.begin()
            subprocess.run(command, shell=True, cwd=self.root, check=True)
            self.store.end(name)

    def standing(self, late=False):
        self.store.catch_up()
        kept = self.store.history.kept
        return [turn for turn in kept if turn.standing and not turn.is_undone and turn.is_late == late]

    def changed(self, late=False):
        return sorted(files_in(self.standing(late)[-1].chains))

    def left_out(self):
        self.store.end(self.begin())
        return sorted(self.store.left_out(str(self.root), self.turns))

    def undo(self, turns=1):
        """Gives the paths that were left as they are."""
        return taking_back.undo(self.store, self.standing()[-turns:]).stays

    def redo(self):
        taking_back.redo(self.store, self.store.history.undos[-1])

    def stored(self):
        return stored_in(self.home)


def stored_in(home):
    """The content of every object."""
    packed = subprocess.check_output(["git", f"--git-dir={home}", "cat-file", "--batch", "--batch-all-objects"])
    return packed + b"".join(path.read_bytes() for path in home.glob("objects/plain/*"))


def disk_use(folder):
    statuses = (path.lstat() for path in folder.rglob("*"))
    return sum({status.st_ino: status.st_blocks * 512 for status in statuses}.values())
