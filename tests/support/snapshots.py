"""A real shadow store, with no session around it."""

import subprocess
from contextlib import contextmanager

from sythoria_tui.features.checkpoints import all_stores
from sythoria_tui.features.checkpoints.contents import Contents
from sythoria_tui.features.checkpoints.history import files_in
from sythoria_tui.features.checkpoints.store import ShadowStore


class Keeper:
    def __init__(self, root, owner="c0ffee", keys=()):
        self.root, self.home, self.turns = root, all_stores.home_of(all_stores.place(), owner), 0
        self.home.mkdir(parents=True, exist_ok=True)
        (contents := Contents(self.home)).hide(keys)
        self.store = ShadowStore(self.home, contents)

    @contextmanager
    def turn(self, *paths):
        """Of a command, or of a file tool that changes these paths."""
        self.turns += 1
        began = self.store.begin(self.turns, str(self.root), paths, whole=not paths)
        yield
        self.store.end(began)
        self.store.tidy()

    def run(self, command):
        with self.turn():
            subprocess.run(command, shell=True, cwd=self.root, check=True)

    def standing(self):
        return [turn for turn in self.store.history.kept if turn.chains and not turn.is_undone]

    def changed(self):
        return sorted(files_in(self.standing()[-1].chains))

    def undo(self, turns=1):
        self.store.undo(self.standing()[-turns:])

    def redo(self):
        self.store.redo(self.store.history.undos[-1])

    def stored(self):
        return stored_in(self.home)


def stored_in(home):
    """The content of every object."""
    return subprocess.check_output(["git", f"--git-dir={home}", "cat-file", "--batch", "--batch-all-objects"])


def disk_use(folder):
    statuses = (path.lstat() for path in folder.rglob("*"))
    return sum({status.st_ino: status.st_blocks * 512 for status in statuses}.values())
