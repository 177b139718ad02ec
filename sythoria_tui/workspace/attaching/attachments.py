"""The files that a message's `@` mentions and pasted image paths bring along."""

import os
from collections.abc import Iterable
from functools import partial
from itertools import chain, islice
from pathlib import Path

from msgspec import Struct

from sythoria_tui.domain.entries import Attachment
from sythoria_tui.domain.errors import SythoriaError, ToolError
from sythoria_tui.domain.text import counted, encodable
from sythoria_tui.domain.tools import ToolContext
from sythoria_tui.workspace.attaching.mentions import IMAGE_SUFFIX, Mention, mentions, pasted_images
from sythoria_tui.workspace.editing.marks import as_shown, legacy_note
from sythoria_tui.workspace.files.globs import glob_matcher, split_glob
from sythoria_tui.workspace.files.ignore import is_private_key
from sythoria_tui.workspace.files.images import caption, read_image
from sythoria_tui.workspace.files.paths import (
    as_named,
    files_under,
    followed,
    in_any_case,
    locate,
    on_disk,
    protected,
    shown,
    top_of,
)
from sythoria_tui.workspace.files.text import reading_of
from sythoria_tui.workspace.files.threads import Stop, in_thread
from sythoria_tui.workspace.files.whole import LARGEST_FILE, digest, explained, is_image, read_limited, size_text

_MOST_FILES = 20
_MOST_BYTES = 4 << 20
_MOST_MENTIONS = 200
_MOST_PASTED = 50
_MOST_PROBLEMS = 10


class Attached(Struct, frozen=True):
    attachments: tuple[Attachment, ...] = ()
    problems: tuple[str, ...] = ()


async def attach(text: str, context: ToolContext) -> Attached:
    """Reads what the text mentions, and lets the agent's tools at those files."""
    if "@" not in text and not IMAGE_SUFFIX.search(text):
        return Attached()
    bundle = await in_thread(partial(_gather, text, context))
    context.attached.update(bundle.digests, bundle.images)
    context.seen.update(bundle.digests)
    problems = list(dict.fromkeys(bundle.problems))
    if len(problems) > _MOST_PROBLEMS:
        problems[_MOST_PROBLEMS:] = [f"And {counted(len(problems) - _MOST_PROBLEMS, 'more problem')} with mentions."]
    return Attached(tuple(bundle.attachments), tuple(map(encodable, problems)))


def _gather(text: str, context: ToolContext, stop: Stop) -> "_Bundle":
    bundle = _Bundle(context, stop)
    distinct: set[Mention] = set()
    for mention in stop.guard(chain(mentions(text), islice(pasted_images(text), _MOST_PASTED))):
        if mention in distinct:
            continue
        if len(distinct) == _MOST_MENTIONS:
            bundle.problems.append(f"Only the first {_MOST_MENTIONS} words that start with @ were looked up.")
            break
        distinct.add(mention)
        try:
            bundle.add(mention)
        except SythoriaError as error:
            bundle.problems.append(str(error))
    return bundle


class _Bundle:
    def __init__(self, context: ToolContext, stop: Stop) -> None:
        self.attachments: list[Attachment] = []
        self.problems: list[str] = []
        self.digests: dict[Path, str] = {}
        self.images: set[Path] = set()
        self._context = context
        self._stop = stop
        self._taken: set[tuple[Path, tuple[int, int] | None]] = set()
        self._room = _MOST_BYTES
        self._listings: dict[Path, list[str]] = {}

    def add(self, mention: Mention) -> None:
        path, lines = self._existing(mention)
        if path and lines and (os.path.isdir(path) or is_image(path)):
            raise ToolError(f"{shown(path, self._context)} was not attached: only a text file has lines to name.")
        if path and os.path.isdir(on_disk(path, self._context)):
            if mention.form != "pasted":
                self._add_many(mention, path, self._files_under(path))
        elif path:
            self._check_link(path)
            self._add_file(path, by_name=True, lines=lines)
        elif mention.is_glob:
            base, rest = split_glob(mention.name)
            folder = in_any_case(as_named(base, self._context))
            self._add_many(mention, folder, filter(glob_matcher(rest), self._files_under(folder)))
        elif mention.is_clearly_a_path:
            raise ToolError(f'@{mention.name} matches no file. Check the path; one with spaces is written @"a b.txt".')

    def _existing(self, mention: Mention) -> tuple[Path | None, tuple[int, int] | None]:
        for reading in mention.readings:
            try:
                path = as_named(reading, self._context)
            except ToolError:
                continue
            if os.path.exists(on_disk(path, self._context)) and mention.form != "wrapped":
                return path, mention.lines_of(reading)
            other = in_any_case(path)  # but @Test is no mention of the folder test
            if os.path.isfile(other) or (mention.is_clearly_a_path and os.path.exists(other)):
                return other, mention.lines_of(reading)
        return None, None

    def _check_link(self, path: Path) -> None:
        """The user lets in the file that they name, not a secret to which a harmless name links."""
        context, target = self._context, followed(path, self._context)
        if target == path or not path.is_relative_to(context.root) or protected(path, context):
            return
        if not target.is_relative_to(context.root) or protected(target, context):
            raise ToolError(
                f"{shown(path, context)} was not attached: it links to {shown(target, context)}, "
                "which is protected or outside the project. Mention that path to attach it."
            )

    def _files_under(self, folder: Path) -> list[str]:
        if folder not in self._listings:
            if not top_of(followed(folder, self._context), self._context):
                raise ToolError(
                    f"{folder} is outside the project. Name a file itself, or add the folder with :add-dir."
                )
            place = locate(str(folder), self._context)
            self._listings[folder] = list(self._stop.guard(files_under(place, self._context)))
        return self._listings[folder]

    def _add_many(self, mention: Mention, folder: Path, found: Iterable[str]) -> None:
        names = list(found)
        if not names:
            raise ToolError(f"@{mention.name} matches no file, or only ignored and protected ones. Name a file itself.")
        for index, name in enumerate(self._stop.guard(names)):
            if len(self.attachments) == _MOST_FILES or len(self.problems) > _MOST_MENTIONS:
                raise ToolError(
                    f"@{mention.name}: {counted(len(names) - index, 'file')} left out, since a message takes "
                    f"{_MOST_FILES}. Narrow it, or let the model read them."
                )
            try:
                self._add_file(locate(str(folder / name), self._context), by_name=False)
            except ToolError as error:
                self.problems.append(str(error))

    def _add_file(self, named: Path, by_name: bool, lines: tuple[int, int] | None = None) -> None:
        path = followed(named, self._context)
        name, place = shown(path, self._context), on_disk(path, self._context)
        if (path, lines) in self._taken or path in self.images:
            return
        if len(self.attachments) == _MOST_FILES:
            raise ToolError(f"{name} was left out, since a message takes {_MOST_FILES} files. Send it with the next.")
        if is_image(path):
            image = read_image(place, name, self._context)
            self.images.add(path)
            self.attachments.append(Attachment(name, caption(image), image))
            return
        with explained(f"attach {name}"):
            if place.stat().st_size > (LARGEST_FILE if lines else self._room):
                raise _too_large(name)
            data = read_limited(place, LARGEST_FILE)
            reading = reading_of(data, self._context.legacy_encoding)
        if not by_name and is_private_key(reading.text):
            raise ToolError(f"{name} was not attached: it holds a private key. Name the file itself to attach it.")
        text, part = as_shown(reading.text, self._context.secrets), ""
        if lines:
            text, part = _cut_out(text, name, *lines)
        if (size := len(text.encode()) if lines else len(data)) > self._room:
            raise _too_large(name)
        self._room -= size
        self._taken.add((path, lines))
        self.digests[path] = digest(data)
        self.attachments.append(
            Attachment(name, f"{text}\n{legacy_note(reading.codec)}" if reading.is_legacy else text, lines=part)
        )


def _too_large(name: str) -> ToolError:
    return ToolError(
        f"{name} is too large to attach: a message's files may take {size_text(_MOST_BYTES)} in all. "
        "Ask the model to read or search it."
    )


def _cut_out(text: str, name: str, first: int, last: int) -> tuple[str, str]:
    """Those lines, and their range as far as the file goes."""
    rows = text.removesuffix("\n").split("\n") if text else []
    if not 0 < first <= min(last, len(rows)):
        raise ToolError(f"{name} was not attached: it has {counted(len(rows), 'line')}, and no lines {first}-{last}.")
    last = min(last, len(rows))
    return "\n".join(rows[first - 1 : last]), f"{first}-{last}" if last > first else str(first)
