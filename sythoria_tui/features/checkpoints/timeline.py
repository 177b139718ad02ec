"""The turns of a conversation as its user counts them, and the changes that belong to each.

A change is filed under a number: the place in the transcript at which its turn began.
"""

import os
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from sythoria_tui.domain.entries import Changed, Entry, Sent, UserMessage
from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.text import counted
from sythoria_tui.domain.views import PastTurn, Span
from sythoria_tui.features.checkpoints.history import History, Turn, files_in
from sythoria_tui.features.checkpoints.journal import Restored
from sythoria_tui.features.worktrees.record import root as worktrees


class Start(NamedTuple):
    message: UserMessage
    number: int  # the lowest that a change of its turn may have; a hook runs before the message is committed


def starts_in(entries: Iterable[Entry]) -> list[Start]:
    starts, earlier = [], 0
    for entry in entries:
        if isinstance(entry, UserMessage) and not entry.pinned:
            starts.append(Start(entry, earlier + 1))
        if isinstance(entry, UserMessage | Sent | Changed):
            earlier = entry.seq
    return starts


def nth_last(entries: Sequence[Entry], back: int) -> Start:
    starts = starts_in(entries)
    if back > len(starts):
        has = f"only {counted(len(starts), 'turn')}" if starts else "no turns yet"
        raise UsageError(f"This conversation has {has}.")
    return starts[-back]


def files_of(turns: Iterable[Turn]) -> set[str]:
    return {path for turn in turns for path in files_in(turn.chains) if not turn.is_by_product(path)}


class Timeline:
    def __init__(self, history: History, entries: Sequence[Entry]) -> None:
        self._history, self._entries = history, entries
        self.lost_worktrees = {
            folder
            for folder in {turn.folder for turn in history.kept} | {undo.folder for undo in history.undos}
            if Path(folder).is_relative_to(worktrees().resolve())
            and (folder in history.left or not os.path.isdir(folder))
        }
        self._discarded = {folder for folder in self.lost_worktrees if history.left.get(folder, True)}

    def since(self, number: int) -> list[Turn]:
        """Those whose changes stand."""
        return [turn for turn in self.remaining(number) if not turn.is_undone]

    def remaining(self, number: int = 0, late: bool = False) -> list[Turn]:
        """With those of which an undo left some files, oldest first."""
        turns = (turn for turn in self._history.kept if turn.number >= number and turn.is_late == late)
        reached = (turn for turn in turns if not turn.aside and turn.folder not in self._discarded)
        return sorted(reached, key=lambda turn: turn.number)

    def is_pruned(self, number: int) -> bool:
        """Whether changes from here on were made whose snapshots are gone."""
        history = self._history
        if any(turn.number >= number and not turn.is_undone for turn in history.turns[: history.pruned]):
            return True
        oldest = min((turn.number for turn in history.turns), default=len(self._entries) + 1)
        return any(number < line.seq <= oldest for line in self._lines())

    def last(self) -> list[Turn]:
        """The last turn that changed the project, with the messages that were typed into it and all that came since."""
        changing = [turn for turn in self.since(0) if turn.standing]
        if not (turns := [each for each in changing if not all(map(each.is_by_product, each.standing))] or changing):
            return []
        number = turns[-1].number
        return self.since(next((line.turn for line in self._lines() if line.turn <= number < line.seq), number))

    def spanned(self, span: Span, number: int) -> list[Turn]:
        if span == "last":
            return self.remaining(nth_last(self._entries, number).number if number else 0)
        if span == "back":
            nth_last(self._entries, number)
            return self._by_turn()[-number][1]
        end = next((line.seq for line in self._lines() if line.turn == number), number + 1)
        return [turn for turn in self.remaining(number) if turn.number < end]

    def last_undo(self) -> Restored | None:
        return next((undo for undo in reversed(self._history.undos) if not self._history.left.get(undo.folder)), None)

    def listed(self) -> list[PastTurn]:
        """The newest first."""
        listed, standing = [], set[str]()
        for back, (start, turns) in enumerate(reversed(self._by_turn()), 1):
            standing |= (own := files_of(filter(self._stands, turns)))
            files = len(own or files_of(turns))
            listed.append(
                PastTurn(back, start.message.text, start.message.at, files, bool(files and not own), len(standing))
            )
        return listed

    def _by_turn(self) -> list[tuple[Start, list[Turn]]]:
        found: list[tuple[Start, list[Turn]]] = [(start, []) for start in starts_in(self._entries)]
        numbers = [start.number for start, _ in found]
        for turn in self._history.kept:
            if (place := bisect_right(numbers, turn.number)) and not turn.is_late and not turn.aside:
                found[place - 1][1].append(turn)
        return found

    def _lines(self) -> list[Changed]:
        return [entry for entry in self._entries if isinstance(entry, Changed)]

    def _stands(self, turn: Turn) -> bool:
        return not turn.is_undone and turn.folder not in self._discarded
