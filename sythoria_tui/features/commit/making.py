"""From a draft to a commit on the user's branch."""

import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from sythoria_tui.domain.errors import SythoriaError, ToolError
from sythoria_tui.domain.text import counted, encodable, one_line
from sythoria_tui.domain.tools import ToolContext, ToolOutput
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.features.commit.draft import Draft, Mark, Spans, named, update_index
from sythoria_tui.features.commit.hooks import HookRefused, Hooks, hook_events
from sythoria_tui.features.commit.replay import Span
from sythoria_tui.features.commit.repository import Entries, Repository
from sythoria_tui.tools.shell import Stopped
from sythoria_tui.workspace.files.paths import locate
from sythoria_tui.workspace.merging.jobs import WorkspaceError, attempt

_LONGEST_MESSAGE = 16_000
Remember = Callable[[Mark], Awaitable[None]]


def checked_message(message: str) -> str:
    """Tidied as git would. A line that starts with # stays, as it does with `git commit -m`."""
    if not message.strip():
        raise ToolError("The commit message is empty.")
    if "\0" in message or len(message) > _LONGEST_MESSAGE:
        raise ToolError(f"A commit message holds no NUL, and at most {_LONGEST_MESSAGE:,} characters.")
    lines = "\n".join(line.rstrip() for line in encodable(message).strip().split("\n"))
    return re.sub(r"\n{3,}", "\n\n", lines) + "\n"


async def commit(draft: Draft, message: str, context: ToolContext, remember: Remember) -> ToolOutput:
    repository = draft.repository
    hooks = Hooks(*await attempt("commit", partial(hook_events, repository)), context)
    uncommitted = await attempt("commit", repository.uncommitted) if hooks.may_stage else set()
    try:
        tried = await hooks.before(await attempt("commit", lambda: draft.tree), message)

        def make() -> str:
            _take_in(draft, tried.staged, uncommitted, context)
            if not tried.message.strip() or (tree := draft.tree) == repository.head_tree:
                raise WorkspaceError("Nothing was committed: the hooks left no message or no change.")
            return repository.make_commit(tree, repository.head, tried.message)

        made = await attempt("commit", make)
        await hooks.transaction("prepared", repository.head, made, repository.ref)
    except HookRefused as refusal:
        output = refusal.output
        text = f"Nothing was committed, because a git hook refused.\n{hooks.said}{output.text}"
        return ToolOutput(text, True, "output", details=output.details, advice=output.advice)
    said = await uninterrupted(land(repository, made, draft.pending, draft.entries, draft.mark(made), remember))
    for step in (partial(hooks.transaction, "committed", repository.head, made, repository.ref), hooks.afterwards):
        try:
            await step()
        except HookRefused as refusal:  # as in git, that changes nothing now
            hooks.said += refusal.output.text
        except Stopped as stopped:
            raise Stopped(ToolOutput(encodable(f"{said}\nA hook after it was cancelled."))) from stopped
        except ToolError as error:
            hooks.said += f"A hook after it did not run. {error}"
    return ToolOutput(encodable(f"{said} {draft.left_out}".strip() + f"\n{hooks.said}".rstrip()), shape="output")


async def land(
    repository: Repository, made: str, pending: Spans, entries: Entries, mark: Mark, remember: Remember
) -> str:
    """Moves the branch to the commit, and says what was done."""
    await attempt("commit", partial(repository.advance, made))
    subject = one_line(await attempt("read the commit", partial(repository.subject, made)), 200)
    said = (
        f"Committed {made[:10]} on {repository.branch}: {subject}\n{counted(len(entries), 'file')}: {named(entries)}."
    )
    try:
        await attempt("update git's index", partial(update_index, repository, pending, entries))
    except SythoriaError as error:
        said += f" {error} Until `git restore --staged` is run on these files, the index has their old versions."
    with suppress(SythoriaError):  # a later commit can mostly tell without it
        await remember(mark)
    return said


def patch(draft: Draft, context: ToolContext) -> str:
    """For the user or a model to read, so without the files that the file tools skip. Blocks."""
    repository = draft.repository
    shown = {path: entry for path, entry in draft.entries.items() if _is_open(repository.top / path, context)}
    trees = (repository.head_tree, repository.tree_with(shown, repository.head_tree))
    return repository.git.run("diff-tree", "--patch", "--find-renames", *trees, "--").decode(errors="replace")


def _is_open(path: Path, context: ToolContext) -> bool:
    try:
        return not context.denied(locate(str(path), context))
    except ToolError:
        return False


def _take_in(draft: Draft, staged: Mapping[str, Span], uncommitted: set[str], context: ToolContext) -> None:
    """A formatter stages whole files, which may hold the user's own changes too."""
    if not staged:
        return
    repository = draft.repository
    now = repository.as_git_would_add(
        [path for path in staged if _is_open(repository.top / path, context)], repository.top
    )
    theirs = [
        path
        for path, (drafted, after) in staged.items()
        if after != now.get(path)
        or (draft.on_disk.get(path) != drafted if path in draft.entries else path in uncommitted)
    ]
    if theirs:
        raise WorkspaceError(
            f"Nothing was committed: a git hook staged {named(theirs)}, where the user has changes of their own. "
            "The user can commit with git."
        )
    draft.entries |= {path: after for path, (_, after) in staged.items()}
