"""Keeps one agent's requests within its window: stores the assembler's rewrites, and has summaries written."""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, Protocol

from msgspec.structs import replace

from sythoria_tui.context import corrections, edits
from sythoria_tui.context.archive import archive_name, write_archive
from sythoria_tui.context.assemble import (
    Assembly,
    as_it_stands,
    assemble,
    compact,
    most_output,
    plainly_fits,
    rewrite_head,
    summary_due,
    worth_a_summary,
)
from sythoria_tui.context.budget import ASSUMED_WINDOW, Budget, WindowTooSmall
from sythoria_tui.context.cache import cache_miss
from sythoria_tui.context.head import Materials, Summary
from sythoria_tui.context.pending import PendingSummary
from sythoria_tui.context.report import report, upcoming
from sythoria_tui.context.summarizer import Writer, write_summary
from sythoria_tui.context.summary_request import SummaryJob
from sythoria_tui.context.transcript import Transcript
from sythoria_tui.context.view import View, request_for
from sythoria_tui.domain.entries import AssistantMessage, Attachment, Correction, Cut, Dropped, Kept, Preamble, Sent
from sythoria_tui.domain.errors import ContextOverflow
from sythoria_tui.domain.model import ReadyModel, Request, Usage
from sythoria_tui.domain.records import Phase
from sythoria_tui.domain.settings import Settings
from sythoria_tui.domain.views import RequestReport

_FILES_REREAD = 5


class Surroundings(Protocol):
    """What the engine needs of its agent."""

    @property
    def project(self) -> Path: ...

    async def summary_model(self) -> ReadyModel: ...

    async def reread(self, path: str) -> str | None: ...

    def live_work(self) -> Sequence[str]: ...

    async def before_compaction(self, trigger: Literal["auto", "manual"], focus: str) -> None: ...

    async def remark(self, text: str) -> None: ...

    async def remark_once(self, text: str) -> None: ...

    def doing(self, activity: str, *, phase: Phase) -> None: ...

    def spend(self, usage: Usage) -> None: ...

    def changed(self) -> None: ...


class ContextEngine:
    def __init__(self, transcript: Transcript, settings: Settings, run: Surroundings) -> None:
        self.tokens = 0  # in the window now
        self._transcript, self._settings, self._run = transcript, settings, run
        self._pending = PendingSummary(run.changed, run.remark)
        self._rewriting = asyncio.Lock()  # the user may edit while a request is being built

    @property
    def summarizing(self) -> bool:
        return self._pending.writing

    def skip_wait(self) -> bool:
        """Lets the agent go on without the summary that it waits for, if it waits for one."""
        return self._pending.skip_wait()

    def outage_ended(self) -> None:
        self._pending.outage_ended()

    def budget(self, model: ReadyModel, has_tools: bool) -> Budget:
        known = self._known(model)
        window = corrections.corrected_window(model.window, known)
        return Budget(window, has_tools, self._settings.max_output, known.ratio).below_price_step()

    async def prepare(self, model: ReadyModel, preamble: Preamble, turn: int, allow_calls: bool) -> Request:
        async with self._rewriting:
            return await self._prepare(model, preamble, turn, allow_calls)

    async def _prepare(self, model: ReadyModel, preamble: Preamble, turn: int, allow_calls: bool) -> Request:
        view = self._transcript.view
        if view.reported and not plainly_fits(view, self.budget(model, bool(preamble.tools))):
            await self._correct(await asyncio.to_thread(corrections.from_usage, view.copy(), self._known(model)))
        if (preamble.system, preamble.tools) != (view.preamble.system, view.preamble.tools):
            await self._transcript.append(preamble)
        budget = self.budget(model, bool(preamble.tools))
        try:
            await self._renew_head(budget)
            assembly = await self._assemble(budget)
        except WindowTooSmall:
            # With no request there is no new usage, so a ratio that was too high would stay for good.
            await self._correct(replace(self._known(model), ratio=1.0))
            raise
        if assembly.rewrites and (crowded := edits.crowded_out(assembly.view)):
            await self._run.remark_once(crowded)
        max_output = budget.output
        if _thinks_long(model, view):
            max_output = await asyncio.to_thread(most_output, assembly.view, budget)
        sent = Sent(
            turn=turn,
            model=model.name,
            counts=assembly.view.counts(),
            tokens=assembly.tokens,
            window=budget.window.tokens,
            window_source=budget.window.source,
            max_output=max_output,
            ratio=budget.ratio,
            allow_calls=allow_calls,
        )
        await self._transcript.append(*assembly.rewrites, sent)
        # A short chat is only estimated, which should not lower what the provider has counted.
        self.tokens = sent.tokens if assembly.rewrites else max(sent.tokens, self.tokens)
        return request_for(view, sent, self._transcript.record.id)

    async def overflowed(self, error: ContextOverflow, model: ReadyModel) -> None:
        facts = (*self._standing(model), self._known(model), model.window.tokens)
        await self._correct(await asyncio.to_thread(corrections.from_overflow, error, *facts))

    async def look_ahead(self, model: ReadyModel) -> None:
        """Called after an answer, while tools run or the user reads: the time to start a summary."""
        if self._transcript.view.caches and (miss := cache_miss(self._transcript.entries, model.prices)):
            await self._transcript.append(miss)
        async with self._rewriting:
            view, budget = self._standing(model)
            if not self._may_summarize or plainly_fits(view, budget):
                return
            if await asyncio.to_thread(summary_due, view, budget, self._pending.ready):
                self._pending.start(partial(self._write_summary, view, view.fresh_from, budget))

    async def summarize_all(self, model: ReadyModel, focus: str, short_enough: int = 0) -> Summary:
        await self.drop_summary()
        view, budget = self._standing(model)
        summary = await self._write_summary(view, view.end, budget, focus, short_enough, insist=True)
        self._pending.failures = 0
        return summary

    async def compact(self, model: ReadyModel, focus: str) -> None:
        await self._run.before_compaction("manual", focus)
        async with self._rewriting:
            summary = await self.summarize_all(model, focus)
            view, budget = self._standing(model)
            attempt = partial(compact, view, budget, self._transcript.record.state == "partial")
            await self._store(await self._archived(attempt, view, summary))

    async def drop(self, model: ReadyModel, seq: int) -> Dropped:
        async with self._rewriting:
            view, budget = self._standing(model)
            await self._edit(edit := edits.drop(view, seq), view, budget)
        return edit

    async def drop_turn(self, model: ReadyModel, turn: int) -> None:
        """Leaves out the turn that began after this many entries."""
        async with self._rewriting:
            await self.drop_summary()
            view, budget = self._standing(model)
            for edit in (drops := edits.drop_turn(view, self._transcript.entries, turn)):
                view.apply(edit)
            if drops and (first := drops[0].group[0]) < view.start:  # the summary turn speaks of it
                before = [cut.summary for cut in self._transcript.entries[:first] if isinstance(cut, Cut)]
                summary = Summary("".join(before[-1:]), 1, first) if view.covered(first) else None
                await self._store(await self._new_head(view, budget, summary), *drops)
            else:
                await self._store(await asyncio.to_thread(as_it_stands, view, budget), *drops)

    async def keep(self, model: ReadyModel, seq: int) -> Kept:
        async with self._rewriting:
            view, budget = self._standing(model)
            await self._edit(edit := await asyncio.to_thread(edits.keep, view, budget, seq), view, budget)
        return edit

    async def check_pin(self, model: ReadyModel, text: str) -> None:
        await asyncio.to_thread(edits.check_pin, *self._standing(model), text)

    async def replace_summary(self, model: ReadyModel, text: str) -> None:
        async with self._rewriting:
            view, budget = self._standing(model)
            summary = await asyncio.to_thread(edits.own_summary, view, budget, text)
            assembly = await self._new_head(view, budget, summary)
            if not assembly.cut or text not in assembly.cut.head:
                raise edits.too_long("it does not fit beside your pins, your messages and the work in hand")
            await self.drop_summary()  # it was given the summary that this corrects
            await self._store(assembly)

    async def report(self, seq: int) -> RequestReport:
        *earlier, sent = self._transcript.entries[:seq]
        assert isinstance(sent, Sent)
        return await asyncio.to_thread(report, earlier, sent, self._transcript.record.id)

    async def upcoming(self) -> RequestReport | None:
        """The next request as it stands, if an edit or :compact has changed it since the last one."""
        transcript, sent = self._transcript, self._transcript.last_sent
        if not sent or not any(isinstance(entry, Cut | Dropped | Kept) for entry in transcript.entries[sent.seq :]):
            return None
        return await asyncio.to_thread(upcoming, transcript.view.copy(), sent, transcript.record.id)

    async def drop_summary(self) -> None:
        await self._pending.drop()

    @property
    def _may_summarize(self) -> bool:
        return self._settings.compaction == "agentic" and self._pending.may_start

    def _standing(self, model: ReadyModel) -> tuple[View, Budget]:
        view = self._transcript.view.copy()
        return view, self.budget(model, has_tools=bool(view.preamble.tools) or not view.preamble.system)

    def _known(self, model: ReadyModel) -> Correction:
        return self._transcript.view.corrections.get(model.name) or Correction(model=model.name)

    async def _correct(self, correction: Correction) -> None:
        if correction != self._transcript.view.corrections.get(correction.model, Correction(model=correction.model)):
            await self._transcript.append(replace(correction, at=0))

    async def _store(self, assembly: Assembly, *edit: Dropped | Kept) -> None:
        await self._transcript.append(*edit, *assembly.rewrites)
        self.tokens = assembly.tokens

    async def _edit(self, edit: Dropped | Kept, view: View, budget: Budget) -> None:
        if isinstance(edit, Dropped) and edit.group[0] in view.items:
            await self.drop_summary()  # it would bring the message back
        quoted = view.cut is not None and edit.group[0] in view.cut.quoted
        view.apply(edit)
        if quoted or (isinstance(edit, Dropped) and edit.group[0] < view.start):
            await self._store(await self._new_head(view, budget, None), edit)
        else:
            await self._store(await asyncio.to_thread(as_it_stands, view, budget), edit)

    async def _new_head(self, view: View, budget: Budget, summary: Summary | None) -> Assembly:
        materials = await self._materials(view, summary, view.cut.archive if view.cut else "")
        return await asyncio.to_thread(rewrite_head, view, budget, self._settings.compaction, materials)

    async def _renew_head(self, budget: Budget) -> None:
        """A summary that was not waited for covers messages that have been omitted meanwhile."""
        view, summary = self._transcript.view, self._pending.ready
        if summary and summary.first < view.start:
            await self._store(await self._new_head(view.copy(), budget, summary))
            self._pending.take()
        elif view.head_is_stale:  # a rewind has brought a drop along
            await self._store(await self._new_head(view.copy(), budget, None))

    async def _assemble(self, budget: Budget) -> Assembly:
        view, pending = self._transcript.view.copy(), self._pending
        attempt = partial(assemble, view, budget, self._settings.compaction)
        assembly = await asyncio.to_thread(attempt, Materials(pending.ready))
        if assembly.full and self._settings.compaction != "off":
            await self._run.before_compaction("auto", "")
        if not assembly.cut:
            return assembly
        for may_start in (False, True):
            # The summary in flight may turn out to end too early, or to fail.
            if may_start and self._may_summarize and await self._falls_short(attempt, view):
                pending.start(partial(self._write_summary, view, view.fresh_from, budget))
            if pending.worth_waiting and await self._falls_short(attempt, view):
                self._run.doing("Waiting for the summary", phase="summary")
                await pending.wait()
                self._run.doing("Thinking", phase="model")
        return await self._archived(attempt, view, pending.take())

    async def _falls_short(self, attempt: Callable[[Materials], Assembly], view: View) -> bool:
        """Whether a cut would now lose messages that no summary covers."""
        ready = self._pending.ready
        cut = (await asyncio.to_thread(attempt, await self._materials(view, ready, ""))).cut
        covered = max(
            ready.after if ready else 0, view.cut.summarized[-1][1] if view.cut and view.cut.summarized else 0
        )
        return cut is not None and worth_a_summary(view, min(cut.start, view.fresh_from), covered)

    async def _materials(self, view: View, summary: Summary | None, archive: str) -> Materials:
        paths = [path for path, use in reversed(view.files.items()) if use.seq not in view.dropped][:_FILES_REREAD]
        files = tuple([Attachment(path, text) for path in paths if (text := await self._run.reread(path))])
        return Materials(summary, archive, files, tuple(self._run.live_work()), time.strftime("%Y-%m-%d %H:%M"))

    async def _archived(
        self, attempt: Callable[[Materials], Assembly], view: View, summary: Summary | None
    ) -> Assembly:
        """Assembles with all that a summary turn holds, and writes what leaves the window to the archive."""
        name = archive_name(self._transcript.record) if self._transcript.store.durable else ""
        materials = await self._materials(view, summary, name)
        assembly = await asyncio.to_thread(attempt, materials)
        if name and assembly.cut:
            try:
                leaving = view.between(view.start, assembly.cut.start)
                await asyncio.to_thread(write_archive, self._run.project, name, leaving)
            except OSError as error:
                text = f"The archive {name} could not be written: {error.strerror or error}."
                await self._run.remark_once(f"{text} The messages stay in the store, where recall finds them.")
                assembly = await asyncio.to_thread(attempt, replace(materials, archive=""))
        return assembly

    async def _write_summary(
        self, view: View, end: int, reader: Budget, focus: str = "", short_enough: int = 0, insist: bool = False
    ) -> Summary:
        model = await self._run.summary_model()
        budget = self.budget(model, has_tools=False)
        budget = replace(budget, ratio=max(budget.ratio, reader.ratio))
        if budget.window.source == ASSUMED_WINDOW.source and reader.window.tokens < budget.window.tokens:
            budget = replace(budget, window=reader.window)
        job = SummaryJob(view, end, budget, reader, focus, self._transcript.record.id, short_enough)

        async def lowered(window: int) -> None:
            await self._correct(replace(self._known(model), window=window, instead_of=model.window.tokens))

        return await write_summary(job, Writer(self._run.summary_model, self._run.spend, lowered), insist)


def _thinks_long(model: ReadyModel, view: View) -> bool:
    """At the highest efforts, or after an answer that the output limit cut off."""
    answers = (item.entry for item in reversed(view.items.values()) if isinstance(item.entry, AssistantMessage))
    return model.effort in ("xhigh", "max") or next(answers, AssistantMessage()).stop == "length"
