"""How much of a file a model has really been given, worked out from its transcript."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from sythoria_tui.domain.entries import AssistantMessage, Clip, Entry, Excerpt, ToolResult, UserMessage
from sythoria_tui.workspace.editing.marks import version
from sythoria_tui.workspace.files.text import with_lf

Place = tuple[int, int]  # a line and a column
START, _END = (1, 1), (1 << 62, 1)


class ReadCoverage:
    """Of the file at `path`, whose text is now `shown`."""

    def __init__(self, entries: Iterable[Entry], path: str, shown: str) -> None:
        self._shown, self._version = shown, version(shown)
        self._spans: dict[str, list[tuple[Place, Place]]] = defaultdict(list)  # of each version
        self._sources: dict[str, set[str]] = defaultdict(set)  # the versions that the model edited into each
        for message, clip in _given(entries, path):
            if isinstance(message, UserMessage):
                for file in message.attachments:
                    if file.path == path:
                        self._note_text(file.text, clip)
            elif message.excerpt:
                self._note_excerpt(message.excerpt, clip if clip and message.text not in clip.text else None)
            elif not message.diff:  # `cat`, a host's own tool, or a read by an earlier release
                self._note_text(message.text.removesuffix(message.advice), clip)

    @property
    def are_stale(self) -> bool:
        """Whether the file has changed since the model last had anything of it."""
        return bool(self._spans) and self._version not in self._spans.keys() | self._sources.keys()

    def first_gap(self) -> Place | None:
        """Where the first text starts that the model has never had."""
        pending, tried = {self._version}, set()
        while pending:
            tried.add(each := pending.pop())
            if self._reach(each) == _END:
                return None
            pending |= self._sources.get(each, set()) - tried
        return self._reach(self._version)

    def _reach(self, of: str) -> Place:
        reached = START
        for start, end in sorted(self._spans.get(of, ())):
            if start <= reached:
                reached = max(reached, end)
        return reached

    def _note_text(self, text: str, clip: Clip | None) -> None:
        """One that is nothing but the file, and perhaps a closing note."""
        bare = with_lf(text).strip("\n")
        start, _, last = bare.rpartition("\n")
        readings = bare, start.strip("\n") if last.startswith("[") else bare
        if self._shown.strip("\n") in readings and (not clip or text in clip.text):
            self._spans[self._version].append((START, _END))

    def _note_excerpt(self, excerpt: Excerpt, clip: Clip | None) -> None:
        if excerpt.edited:
            self._sources[excerpt.digest].add(excerpt.edited)
            return
        last = min(excerpt.first + (clip.lines or 0) - 1, excerpt.last) if clip else excerpt.last
        if excerpt.next_column and not clip:
            end = excerpt.first, excerpt.next_column
        else:
            end = _END if last == excerpt.total else (last + 1, 1)
        self._spans[excerpt.digest].append(((excerpt.first, excerpt.column), end))


def _given(entries: Iterable[Entry], path: str) -> Iterator[tuple[ToolResult | UserMessage, Clip | None]]:
    """The messages that may be about the file, each with the cut form in which the model first had it.

    What the model is told counts once it has answered, so a read beside a write does not. What it wrote counts at once.
    """
    unanswered: dict[int, ToolResult | UserMessage] = {}
    clips: dict[int, Clip] = {}
    name, naming = PurePath(path).name, set[str]()
    for entry in entries:
        if isinstance(entry, AssistantMessage):
            yield from ((message, clips.get(seq)) for seq, message in unanswered.items())
            unanswered, clips = {}, {}
            naming = {call.id for call in entry.calls if name in call.arguments}
        elif isinstance(entry, Clip):
            clips[entry.of] = entry
        elif isinstance(entry, UserMessage):
            unanswered[entry.seq] = entry
        elif isinstance(entry, ToolResult) and not entry.is_error:
            if entry.path == path and entry.excerpt and entry.shape != "file":
                yield entry, None
            elif entry.path == path or (not entry.path and entry.call_id in naming):
                unanswered[entry.seq] = entry
