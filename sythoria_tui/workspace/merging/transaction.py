"""Carrying out a plan, all or nothing.

New files are written in full, and old ones are set aside, in a staging folder on the user's disk. Only then do the
steps run, each a single rename, removal or change of mode, so they need no free space and neither does taking them
back. The caller records the steps first, which lets the next process take them back after a kill.
"""

import errno
import os
import shutil
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from sythoria_tui.workspace.files.threads import current_stop
from sythoria_tui.workspace.merging.jobs import WorkspaceError, cause
from sythoria_tui.workspace.merging.plan import Plan, first
from sythoria_tui.workspace.merging.scratch import delete
from sythoria_tui.workspace.merging.versions import FOLDER, Version, fingerprint, is_folder, look

_ENTERABLE = stat.S_IWUSR | stat.S_IXUSR


class Step(Struct, frozen=True):
    """One change to the user's files: the fingerprint of a path before and after it. If equal, the mode changes."""

    path: str
    before: str
    after: str
    old_mode: int | None = None
    new_mode: int | None = None


class Transaction(Struct, frozen=True):
    top: Path
    name: str
    record: Callable[[tuple[Step, ...] | None], object]  # durably: these steps may be under way, or with None, none is

    @property
    def staging(self) -> Path:
        return self.top / f".{self.name}"

    def carry_out(self, plan: Plan, purpose: str, commit: Callable[[], object]) -> None:
        """Returns once `commit` has recorded the success, or raises with the user's files as they were."""
        steps: tuple[Step, ...] = ()
        self.record(steps)
        try:
            steps = self._stage(plan)
            self.record(steps)
            for number, step in current_stop().guard(enumerate(steps)):
                if fingerprint(look(self.top, step.path)) != step.before:
                    raise WorkspaceError(
                        f"Cannot {purpose}: {step.path} changed while that was under way. "
                        "Nothing was changed: try again."
                    )
                _move(self.top / step.path, step.before, step.after, self.staging / f"new-{number}", step.new_mode)
            commit()
        except BaseException as error:
            left = self.take_back(steps)
            if isinstance(error, OSError):
                raise WorkspaceError(f"Cannot {purpose}: {cause(error)}. {left or 'Nothing was changed.'}") from error
            raise

    def take_back(self, steps: tuple[Step, ...]) -> str:
        """Undoes the steps that ran. Returns a sentence on any files that stay, as someone has changed them since."""
        left = []
        for number, step in reversed(list(enumerate(steps))):
            path, old, version = self.top / step.path, self.staging / f"old-{number}", look(self.top, step.path)
            now = fingerprint(version)
            if step.before == step.after:
                if version and step.old_mode is not None and _permissions(version) == step.new_mode:
                    path.chmod(step.old_mode)
            elif now == step.before or os.path.lexists(self.staging / f"new-{number}"):
                continue
            elif FOLDER in (step.before, step.after):
                if now == step.after:
                    with suppress(OSError):  # the user has put something in it, or in its place
                        _move(path, step.after, step.before, old, step.old_mode)
            elif now == step.after and (not step.before or self._can_restore(step.path, old)):
                _move(path, step.after, step.before, old)
            else:
                left.append(step.path)
        delete(self.staging)
        self.record(None)
        return f"These files changed meanwhile, and were not put back: {', '.join(first(left))}." if left else ""

    def _stage(self, plan: Plan) -> tuple[Step, ...]:
        top, folder = self.top, self.staging
        folder.mkdir(mode=0o700)
        (folder / ".gitignore").write_bytes(b"*\n")
        missing = sorted(path for path in plan.needed() if not is_folder(top, path))
        opening, closing = _folder_modes(plan)
        steps = [
            *opening,
            *(Step(path, plan.seen[path], "") for path in sorted(plan.removals)),
            *(Step(path, FOLDER, "", _permissions(look(top, path))) for path in sorted(plan.emptied, reverse=True)),
            *(Step(path, "", FOLDER) for path in missing),
        ]
        for path, merged in current_stop().guard(plan.writes.items()):
            new = folder / f"new-{len(steps)}"
            merged.write(new)
            if (after := fingerprint(staged := look(folder, new.name))) != plan.seen[path]:
                steps.append(Step(path, plan.seen[path], after))
                continue
            new.unlink()
            if staged and staged.is_file and (mode := _permissions(look(top, path))) != _permissions(staged):
                steps.append(Step(path, after, after, mode, _permissions(staged)))
        for number, step in enumerate(steps):
            if step.before not in ("", FOLDER, step.after):
                _set_aside(top / step.path, folder / f"old-{number}")
        return (*steps, *closing)

    def _can_restore(self, path: str, old: Path) -> bool:
        parent = path.rpartition("/")[0]
        return os.path.lexists(old) and (not parent or is_folder(self.top, parent))


def _folder_modes(plan: Plan) -> tuple[list[Step], list[Step]]:
    """The steps that go first and last: a folder must be writable while its files change."""
    opening, closing = [], []
    for path in sorted(plan.emptied | plan.needed()):
        now = _permissions(look(plan.top, path)) if is_folder(plan.top, path) else None
        wanted = plan.folders.get(path, now)
        if now is not None and now & _ENTERABLE != _ENTERABLE and (path in plan.folders or path in plan.emptied):
            opening.append(Step(path, FOLDER, FOLDER, now, now := now | _ENTERABLE))
        if wanted != now and path not in plan.emptied:
            closing.append(Step(path, FOLDER, FOLDER, stat.S_IRWXU if now is None else now, wanted))
    return opening, closing[::-1]


def _permissions(version: Version | None) -> int | None:
    return stat.S_IMODE(version.mode) if version else None


def _set_aside(path: Path, old: Path) -> None:
    try:
        os.link(path, old, follow_symlinks=False)
    except (OSError, NotImplementedError):  # not every file system has hard links
        shutil.copy2(path, old, follow_symlinks=False)


def _replace(path: Path, source: Path) -> None:
    try:
        os.replace(source, path)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # A volume inside the project. The source loses its name first, as that tells `take_back` that the step began.
        source, copy = source.rename(f"{source}-sent"), path.with_name(source.parent.name + "-copy")
        try:
            os.replace(shutil.copy2(source, copy, follow_symlinks=False), path)
        finally:
            copy.unlink(missing_ok=True)


def _move(path: Path, before: str, after: str, source: Path, mode: int | None = None) -> None:
    if before == after:
        pass
    elif after == FOLDER:
        path.mkdir()
    elif after:
        _replace(path, source)
    elif before == FOLDER:
        path.rmdir()
    else:
        path.unlink()
    if mode is not None:
        path.chmod(mode)
