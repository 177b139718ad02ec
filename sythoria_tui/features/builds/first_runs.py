"""How a check stands before an item is begun. Items that start from the same files share one run of it."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable

from sythoria_tui.domain.records import Team
from sythoria_tui.features.goal.check import Verdict
from sythoria_tui.features.goal.totals import Totals


class FirstRuns:
    """Lasts as long as one crew."""

    def __init__(self, board: Callable[[], Team]) -> None:
        self._board = board
        self._earlier = self._landed()  # the user may have changed the files since those
        self._verdicts: dict[tuple[str, int], Verdict] = {}  # by the command, and the number of landings before it
        self._running: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def verdict(self, command: str, run: Callable[[], Awaitable[Verdict]]) -> Verdict:
        landed = self._landed()
        builds = (item.build for item in self._board().items if item.id in landed - self._earlier)
        if passed := next((build for build in builds if build and build.check == command), None):
            return Verdict(command=command, totals=Totals(passed=passed.tests) if passed.tests else None)
        async with self._running[command]:
            verdict = self._verdicts.get(key := (command, len(landed))) or await run()
            if verdict.exit:  # else it was not allowed to run
                self._verdicts[key] = verdict
            return verdict

    def _landed(self) -> set[str]:
        return {item.id for item in self._board().items if item.build and item.build.phase == "landed"}
