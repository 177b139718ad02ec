"""Work on the user's files: it runs on a thread, one instance at a time, and a cancel waits for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.text import encodable
from sythoria_tui.workspace.files.threads import current_stop, in_thread
from sythoria_tui.workspace.git.runner import GitError

_Result = TypeVar("_Result")


class WorkspaceError(SythoriaError):
    """A worktree or a snapshot could not be made, read, merged or removed."""

    def __init__(self, message: str) -> None:
        super().__init__(encodable(message))  # a file's name may be any bytes


async def attempt(purpose: str, work: Callable[[], _Result]) -> _Result:
    """Never returns or raises while the work is still going. `purpose` completes "Cannot …"."""
    try:
        return await in_thread(lambda _: work(), finish=True)
    except OSError as error:
        raise WorkspaceError(f"Cannot {purpose}: {cause(error)}. Mend that, then try again.") from error
    except GitError as error:
        raise WorkspaceError(f"Cannot {purpose}. {error}") from error


def cause(error: OSError) -> str:
    path = error.filename2 or error.filename
    return f"{error.strerror} ({path})" if path else error.strerror or str(error)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Waits until no other instance works in this folder of ours."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / ".lock", mode=0o600)
    while not lock.is_locked:
        current_stop().check()
        with suppress(Timeout):
            lock.acquire(timeout=0.1, poll_interval=0.01)
    try:
        yield
    finally:
        lock.release()
