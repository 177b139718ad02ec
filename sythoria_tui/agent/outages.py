"""Trying a request again: a few times quickly, or for as long as an outage lasts."""

import asyncio
import random
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from sythoria_tui.domain.errors import Transient
from sythoria_tui.domain.model import Chunk, Provider, ReadyModel, Request, Retrying, TextDelta, Window

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 60
_LONGEST_QUICK_WAIT = 300
_LONGEST_TRY = 300  # any more is a laptop's sleep, which is no time spent waiting


@dataclass
class _Health:
    """Of one model at one provider."""

    failing: bool = False
    holds: list[tuple[float, str]] = field(default_factory=list)  # until when, and why, runs were told to wait


class Outages:
    """One serves every agent, so they all wait when the service asks one of them to."""

    def __init__(self) -> None:
        self._health: defaultdict[tuple[int, str | None], _Health] = defaultdict(_Health)

    def retried(self, model: ReadyModel, patience: Callable[[], float], is_piped: bool) -> ReadyModel:
        """`patience` gives the seconds for which an outage is waited out. Without any, an answer that `is_piped`, and
        so cannot be taken back, is not asked for again once it has begun."""
        return replace(model, provider=_Retried(self, model.provider, patience, is_piped))

    def is_down(self, model: ReadyModel) -> bool:
        """As far as the last requests showed."""
        return self.health(model.provider, model.name).failing or self.health(model.provider, None).failing

    def health(self, provider: Provider, model: str | None) -> _Health:
        """With no model, that of the way to the provider."""
        return self._health[id(provider), model]


class _Retried(Struct, frozen=True):
    outages: Outages
    provider: Provider
    patience: Callable[[], float]
    is_piped: bool

    async def window(self, model: str) -> Window | None:
        return await self.provider.window(model)

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        health, route = (self.outages.health(self.provider, name) for name in (request.model, None))
        failures, waited, until, reason, is_shared = 0, 0.0, 0.0, "", False
        while True:
            async with aclosing(_wait(health, until, reason, max(failures, 1), is_shared)) as waits:
                async for wait in waits:
                    yield wait
            began, has_begun = time.monotonic(), False
            try:
                async with aclosing(self.provider.stream(request)) as chunks:
                    async for chunk in chunks:
                        has_begun = has_begun or isinstance(chunk, TextDelta)
                        health.failing = route.failing = False
                        yield chunk
                return
            except Transient as failure:
                health.failing, route.failing = failure.lasts, failure.unreachable
                if has_begun and self.is_piped and not self.patience():
                    raise
                waited += min(time.monotonic() - began, _LONGEST_TRY) if failures else 0
                pause = _pause(failure, failures, waited, self.patience() if failure.lasts else 0)
                failures, waited, until = failures + 1, waited + pause, time.monotonic() + pause
                reason, is_shared = failure.reason, failure.shared


def _pause(failure: Transient, earlier: int, waited: float, patience: float) -> float:
    """The seconds until the next try. Where there is to be none, it raises."""
    is_quick, left = earlier < failure.retries, patience - waited
    if (
        failure.wait is not None
        and failure.wait > max(left, _LONGEST_QUICK_WAIT if is_quick else 0)
        and (is_quick or left > 0)
    ):
        raise failure.saying(f"It asks for a wait of {_spoken(failure.wait)}.")
    if is_quick:
        return _growing(earlier) if failure.wait is None else failure.wait
    if left <= 0:
        raise (
            failure.saying(f"It was tried for {_spoken(waited)}, the limit of outage_minutes.") if patience else failure
        )
    # A service that always names a short wait would otherwise be asked thousands of times.
    own = _growing(earlier if failure.wait is None else earlier - failure.retries)
    return max(min(own, left), failure.wait or 0)


def _growing(step: int) -> float:
    return min(_FIRST_PAUSE * (1 << min(step, 30)) * random.uniform(1, 1.25), _LONGEST_PAUSE)


def _spoken(seconds: float) -> str:
    return f"{seconds / 60:,.0f} minutes" if seconds >= 120 else f"{seconds:.0f} seconds"


async def _wait(
    health: _Health, until: float, reason: str, attempt: int, is_shared: bool
) -> AsyncGenerator[Retrying, None]:
    """Until the agent's own pause is over, and those that the service has asked of others."""
    own = [(until, reason)] if reason else []
    health.holds += own * is_shared
    try:
        reached = -1.0
        while (longest := max([*own, *health.holds], default=None)) and longest[0] > reached:
            reached, reason = longest
            yield Retrying(round(max(reached - time.monotonic(), 0), 2), attempt, reason)
            await asyncio.sleep(reached - time.monotonic())
    finally:
        if own and is_shared:
            health.holds.remove(own[0])
