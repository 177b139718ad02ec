"""Real git repositories for the worktree tests."""

import os
import subprocess
from pathlib import Path

from sythoria_tui.features.worktrees import lifecycle
from sythoria_tui.folders import data_folder

LINES = "".join(f"line {number}\n" for number in range(1, 31))
OWNER = "c0ffee"


def edited(*numbers, text=LINES):
    for number in numbers:
        text = text.replace(f"line {number}\n", f"edited {number}\n")
    return text


class Checkout:
    """The user's folder, or a worktree's."""

    def __init__(self, root):
        self.root = Path(root)

    @classmethod
    def new(cls, root, files=None, options=()):
        root.mkdir(parents=True, exist_ok=True)
        checkout = cls(root)
        checkout.git("init", "-q", "--template=", "-b", "main", *options)
        checkout.commit({"notes.txt": LINES} if files is None else files)
        return checkout

    def git(self, *words, check=True):
        variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        settings = ["user.name=Test", "user.email=test@example.com", "protocol.file.allow=always", "maintenance.auto=0"]
        command = ["git", *(word for setting in settings for word in ("-c", setting)), *words]
        done = subprocess.run(command, cwd=self.root, env=variables, capture_output=True)
        assert not check or done.returncode == 0, done.stderr
        return os.fsdecode(done.stdout).strip()

    def write(self, files):
        """None deletes a file, and a Path makes a link."""
        for name, content in files.items():
            path = self.root / name
            if content is None or isinstance(content, Path) or path.is_symlink():
                path.unlink(missing_ok=True)
            if content is None:
                for folder in path.parents[: name.count("/")]:
                    if not any(folder.iterdir()):
                        folder.rmdir()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content)
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Work")

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def files(self):
        """Every file's text and every link's target."""
        return {
            name: content if isinstance(content, Path) else content.decode("latin-1")
            for name, (_, content) in self.everything().items()
            if content is not None
        }

    def everything(self):
        """Every entry outside .git, folders too, with its mode and content."""
        return {
            path.relative_to(self.root).as_posix(): (
                path.lstat().st_mode,
                path.readlink() if path.is_symlink() else path.read_bytes() if path.is_file() else None,
            )
            for path in self.root.rglob("*")
            if ".git" not in path.relative_to(self.root).parts
        }

    def git_state(self):
        """What no worktree may change."""
        return [(self.root / ".git" / name).read_bytes() for name in ("index", "HEAD", "config")], self.git(
            "for-each-ref", "refs/heads/main", "refs/stash"
        )

    def strays(self):
        """The branches, registrations and folders that worktrees have left."""
        return [
            *self.git("for-each-ref", "refs/heads/sythoria*").splitlines(),
            *self.root.glob(".git/worktrees/sythoria*"),
            *self.root.glob(".sythoria-*"),
            *data_folder().glob("worktrees/[!.]*"),
        ]

    async def branch_off(self, copy=(), owner=OWNER, folder=""):
        worktree = await lifecycle.create(self.root / folder, owner, copy, lambda *_: None)
        return worktree, Checkout(worktree.folder)
