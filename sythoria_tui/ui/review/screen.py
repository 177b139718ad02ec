"""The review: taking back hunks and files, commenting on them, and finishing."""

import asyncio
import shlex
import time
from collections import defaultdict
from contextlib import suppress

from textual.app import ComposeResult
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from sythoria_tui.domain.entries import InboxItem
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.events import Appended, Event
from sythoria_tui.domain.review import Changes, Subject
from sythoria_tui.domain.text import counted, printable
from sythoria_tui.protocol.review import MarkSeen, Review, TakeBack
from sythoria_tui.ui.parts.keys import KeyBar, key
from sythoria_tui.ui.parts.text import MUTED, dotted, label, line_counts
from sythoria_tui.ui.parts.work import start_work
from sythoria_tui.ui.review.blocks import HunkBlock, lines_of
from sythoria_tui.ui.review.comments import Comment, as_message
from sythoria_tui.ui.review.panes import DiffPane, FileList
from sythoria_tui.ui.screens.dialogs import Ask
from sythoria_tui.ui.screens.page import Page

_LOOK_AGAIN = 1.5  # seconds between two looks at the files, and at least ten times what one takes
_KEYS_WAIT = 2  # seconds for which later keys wait for a take-back, so that they act on what follows it
_ROOM_FOR_FILES = 60  # columns
_UNSENT: defaultdict[tuple[str, Subject], dict[str, Comment]] = defaultdict(dict)  # they outlast the screen


class _Commenting(Ask):
    """It stays below the hunk. Ctrl+S keeps the comment and sends them all."""

    DEFAULT_CSS = "_Commenting { align: center bottom; background: $background 15%; }"
    BINDINGS = [key("ctrl+s", "send", "send all")]
    sends = False

    async def action_send(self) -> None:
        self.sends = True
        await self.action_submit()


class ReviewScreen(Page):
    DEFAULT_CSS = """
    ReviewScreen > #panes { height: 1fr; layout: horizontal; display: none; }
    ReviewScreen #files { width: 28%; min-width: 22; max-width: 50; height: 1fr; border-right: solid $rule; }
    ReviewScreen FileList, ReviewScreen DiffPane { width: 1fr; height: 1fr; background: $background; }
    ReviewScreen > #nothing { height: 1fr; padding: 1 2; }
    """
    BINDINGS = [
        key("x", "take_back(False)", "take back"),
        key("m", "comment", "comment"),
        key("ctrl+s", "send", "send"),
        key("u", "redo", "bring back"),
        key("a", "finish(':worktree apply')", "apply all"),
        key("c", "commit", "commit"),
        key("n", "next_new", "next new"),
        key("X", "take_back(True)", "take back file"),
        key("right,right_curly_bracket", "file(1)", "file", "←→"),
        key("left,left_curly_bracket", "file(-1)"),
        key("A", "apply_file", "apply file"),
        key("d", "finish(':worktree discard')", "discard all"),
        key("question_mark", "help", "keys", "?"),
    ]

    def __init__(self, conversation: str, subject: Subject) -> None:
        super().__init__()
        self._subject = subject
        self._comments = _UNSENT[conversation, subject]
        self._changes: Changes | None = None
        self._known: set[str] = set()  # the hunks seen in an earlier round, or in the first all that it opened with
        self._marked: set[str] = set()  # those that the session knows were seen
        self._new: list[int] = []  # the places of the others
        self._taken_back = 0
        self._working = False
        self._reading, self._stale = asyncio.Lock(), asyncio.Event()
        self._heading = Static(classes="heading")
        self._nothing = Static(Content.styled("Reading the changes…", MUTED), id="nothing")
        self._files = FileList(lambda hunk: self._diff.go_to(hunk))
        self._diff = DiffPane(self._files.point_at)
        self._panes = Widget(Widget(self._files, id="files"), self._diff, id="panes")

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._panes, self._nothing, KeyBar())

    def on_mount(self) -> None:
        self.app.link.listeners.append(self._hear)
        self._draw_heading()
        start_work(self, self._follow)

    def on_unmount(self) -> None:
        self.app.link.listeners.remove(self._hear)

    def on_resize(self) -> None:
        self.query_one("#files").display = self.size.width >= _ROOM_FOR_FILES

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("close", "help"):
            return True
        in_worktree = bool(self._changes and self._changes.in_worktree and self._subject.kind != "item")
        allowed = {
            "finish": in_worktree,
            "apply_file": in_worktree,
            "commit": self._subject.kind != "item",
            "next_new": bool(self._new),
        }
        alone = {"send": bool(self._comments), "redo": bool(self._taken_back)}
        return alone.get(action, bool(self._diff.hunks) and allowed.get(action, True))

    def action_close(self) -> None:
        if self.is_active:
            self.app.attempt(self._mark_seen())
            if self._comments:
                self.app.toast(f"{counted(len(self._comments), 'comment')} not sent yet. The review keeps them.")
        super().action_close()

    def action_file(self, steps: int) -> None:
        self._files.move(steps)

    def action_next_new(self) -> None:
        self._diff.go_to(next((place for place in self._new if place > self._diff.cursor), self._new[0]))

    async def action_take_back(self, whole_file: bool) -> None:
        if (block := self._diff.current) and not self._working:
            self._working = True
            ids = tuple(hunk.id for hunk in block.file.hunks)
            request = TakeBack(self._subject, block.file.path, "" if whole_file else block.hunk.id, ids)
            work = asyncio.ensure_future(self._take_back(request))
            start_work(self, lambda: work)
            await asyncio.wait([work], timeout=_KEYS_WAIT)

    async def action_redo(self) -> None:
        self._taken_back -= 1
        self.app.link.act(":redo")
        self._draw_heading()

    async def action_comment(self) -> None:
        if not (block := self._diff.current):
            return

        async def keep(text: str) -> bool:
            self._comments.pop(block.hunk.id, None)
            if text:
                self._comments[block.hunk.id] = Comment(block.file.path, block.hunk, text)
            self._show()
            return True

        place = ", ".join(filter(None, [block.file.path, lines_of(block.hunk)]))
        about = "Empty it to remove the comment." * bool(block.comment)
        dialog = _Commenting(f"Comment on {place}", about, optional=True, accept=keep, text=block.comment)
        self._diff.go_to(self._diff.cursor, to_top=True)
        await self.app.show(dialog, lambda _: self.action_send() if dialog.sends and self._comments else None)

    def action_send(self) -> None:
        places = {each.hunk.id: place for place, each in enumerate(self._diff.hunks)}
        comments = sorted(self._comments.values(), key=lambda comment: places.get(comment.hunk.id, len(places)))
        self._comments.clear()
        self._back_to_the_chat()
        self.app.link.send(as_message(self._subject, comments, places))

    async def action_commit(self) -> None:
        about = "All of the conversation's changes, and none of yours. Without a message, the model writes one."
        await self.app.show(Ask("Commit", about, optional=True), lambda text: self.action_finish(f":commit {text}"))

    def action_apply_file(self) -> None:
        if block := self._diff.current:
            self.app.link.act(f":worktree apply {shlex.quote(block.file.path)}")

    def action_finish(self, command: str) -> None:
        self._back_to_the_chat()
        self.app.link.act(command.strip())

    async def action_help(self) -> None:
        await self.app.open_view("help", "Review (:diff)")

    def _back_to_the_chat(self) -> None:
        """It shows the progress and the outcome, also where the review was opened from a pane."""
        self.action_close()
        self.app.main.action_leave_pane()

    def _hear(self, event: Event) -> None:
        if isinstance(event, Appended) and isinstance(event.entry, InboxItem) and event.entry.by_user:
            self._stale.set()

    async def _follow(self) -> None:
        """Keeps to the files as they are, whoever changes them."""
        while True:
            started = time.monotonic()
            self._stale.clear()
            await self._read()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stale.wait(), max(_LOOK_AGAIN, 10 * (time.monotonic() - started)))
            await self._mark_seen()

    async def _take_back(self, request: TakeBack) -> None:
        try:
            await self.app.link.ask(request)
            self._taken_back += 1
        except SythoriaError as error:
            self.app.toast(str(error), error=True)
        await self._read()
        self._working = False

    async def _mark_seen(self) -> None:
        if ids := self._diff.seen - self._marked:
            with suppress(SythoriaError):  # they are only shown as new once more
                await self.app.link.ask(MarkSeen(self._subject, tuple(ids)))
                self._marked |= ids

    async def _read(self) -> None:
        async with self._reading:
            try:
                changes = await self.app.link.ask(Review(self._subject, self._changes.stamp if self._changes else ""))
            except SythoriaError as error:
                self._changes = None
                self._show(Content.styled(printable(str(error)), "$error"))
                return
            if changes is None:
                return
            if self._changes is None:
                hunks = [hunk for file in changes.files for hunk in file.hunks]
                self._known = {hunk.id for hunk in hunks if hunk.seen} or {hunk.id for hunk in hunks}
            self._changes = changes
            self._show()

    def _show(self, problem: Content | None = None) -> None:
        files = self._changes.files if self._changes else ()
        hunks = [HunkBlock(file, hunk, hunk.id not in self._known) for file in files for hunk in file.hunks]
        for block in hunks:
            if comment := self._comments.get(block.hunk.id):
                block.comment = comment.text
        self._new = [place for place, each in enumerate(hunks) if each.is_new]
        self._panes.display, self._nothing.display = bool(hunks), not hunks
        self._nothing.update(problem or Content.styled(self._why_nothing(), MUTED))
        self._files.show(hunks)
        self._diff.show(hunks, self._cursor_among(hunks))
        self.set_focus(self._diff if hunks else None)
        self._draw_heading()

    def _cursor_among(self, hunks: list[HunkBlock]) -> int:
        """At first on the first new hunk. Then it stays on its hunk, or on what takes that one's place."""
        if not self._diff.hunks:
            return self._new[0] if self._new else 0
        places = {each.hunk.id: place for place, each in enumerate(hunks)}
        before = self._diff.hunks[self._diff.cursor :: -1]
        kept = next((each for each in before if each.hunk.id in places), None)
        place = places[kept.hunk.id] + (kept is not before[0]) if kept else 0
        return max(0, min(place, len(hunks) - 1))

    def _why_nothing(self) -> str:
        if self._taken_back:
            return "Everything is taken back."
        if self._subject.kind == "item":
            return "This item has no changes to show."
        if self._subject.kind == "worktree" or (self._changes and self._changes.in_worktree):
            return "Nothing is pending. With :worktree on, edits wait here."
        if self._subject.kind == "turn":
            return "Nothing of this turn is left in the files as they are now."
        return "No files were changed, or every change was taken back."

    def _draw_heading(self) -> None:
        files, new = self._changes.files if self._changes else (), len(self._new)
        parts = [
            label(self._whose(), "bold"),
            label(counted(len(files), "file")) + " " + line_counts(files) if files else Content(),
            label(f"{new:,} new" * bool(new), "$accent"),
            label(f"{self._taken_back:,} taken back" * bool(self._taken_back), MUTED),
            label(f"{counted(len(self._comments), 'comment')} to send" * bool(self._comments), "$warning"),
        ]
        self._heading.update(dotted(parts), layout=False)
        self.refresh_bindings()

    def _whose(self) -> str:
        match self._subject:
            case Subject(kind="item", team=team, item=item):
                return f"Item {item} of team {team}"
            case Subject(kind="turn"):
                return "This turn"
            case Subject(kind="last", number=number) if number:
                return f"The last {counted(number, 'turn').removeprefix('1 ')}"
        return "Worktree" if self._changes and self._changes.in_worktree else "This conversation"
