"""The one loop, for the chat and every child: drain the inbox, ask the model, run its calls."""

from collections import Counter

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.answer import Asked, ask
from sythoria_tui.agent.course import Course
from sythoria_tui.agent.pipeline import Pipeline, abandon_open_calls, answer_open_calls
from sythoria_tui.agent.preamble import Preambles
from sythoria_tui.agent.repeats import REREADING
from sythoria_tui.agent.stages import Plugins, Stages
from sythoria_tui.agent.toolbox import Toolbox
from sythoria_tui.agent.worker import all_ended
from sythoria_tui.domain.entries import AssistantMessage, NoteToModel
from sythoria_tui.domain.errors import BudgetSpent, ProviderError
from sythoria_tui.domain.records import Outcome, Shortfall
from sythoria_tui.domain.waiting import first_of

_FURTHER_TRIES = 2  # after an empty answer, or one that was cut off
_WRAP_UP = "[{why} Tools are off. Say what you found, what is done and what remains.]"
_OUT_OF_STEPS = "The step limit is reached."
_EMPTY = "[Your reply was empty. Make your next call, or give your answer.]"
_CUT_OFF = "[Your reply was cut off by the output limit. Go on exactly where it stopped, and repeat nothing.]"
_CALL_CUT_OFF = "Not run: the answer was cut off before the call was complete. Make smaller calls."


class Loop:
    def __init__(self, plugins: Plugins, toolbox: Toolbox, preambles: Preambles) -> None:
        self.plugins, self.toolbox, self.pipeline = plugins, toolbox, Pipeline(plugins)
        self.preambles = preambles
        self._briefed: dict[tuple[str, Stages], str] = {}

    async def begin(self, agent: Agent) -> None:
        await agent.transcript.load()
        await abandon_open_calls(agent, "interrupted")
        agent.begin_turn()
        for plugin in self.plugins:
            await plugin.agent_prepares(agent)
        for plugin in self.plugins:
            await plugin.agent_began(agent)
        known = await self.toolbox.known(agent, agent.spec)
        agent.rights.equip(known[name] for name in agent.spec.tools if name in known)

    async def work(self, course: Course) -> Outcome:
        """Until the model stops and no plug-in sends it on, or until it may not go on."""
        for plugin in self.plugins:
            await plugin.work_begins(course)
        while (outcome := await self._judged(course, await self._until_it_stops(course))) is None:
            pass
        for plugin in self.plugins:
            outcome = await plugin.conclude(course, outcome)
        return outcome

    async def _judged(self, course: Course, outcome: Outcome) -> Outcome | None:
        for plugin in () if course.gave_way else self.plugins:
            if (judged := await plugin.judge(course, outcome)) is None:
                return None
            outcome = judged
        return outcome

    async def _until_it_stops(self, course: Course) -> Outcome:
        try:
            return await self._steps(course)
        except BudgetSpent as spent:
            await _subagents_ended(course.agent)
            await course.agent.remark(f"{spent} The work is unfinished.")
            return Outcome("partial", "budget")

    async def _steps(self, course: Course) -> Outcome:
        agent, steps, slips = course.agent, 0, Counter[str]()
        while not course.superseded():
            for plugin in self.plugins:
                await plugin.stepping(course)
            if course.ending:
                await _subagents_ended(agent)
                return course.ending
            if halted := next(filter(None, (plugin.halting(agent) for plugin in self.plugins)), ""):
                await _subagents_ended(agent)
                await agent.remark(halted)
                return Outcome("partial", "refused", halted)
            if await self._drain(course):
                steps = 0
            if course.repeats.stuck:
                return await self._wrap_up(agent, "stuck", course.repeats.stuck)
            if steps >= agent.spec.max_steps and course.start_next_run():
                steps = 0
            if steps >= agent.spec.max_steps or agent.requests_left <= 1:
                return await self._wrap_up(agent, "steps", _OUT_OF_STEPS)
            answer, tools, detail = await self._step(course)
            if answer.stop == "refused":
                await agent.remark(f"The answer is partial: the model refused to go on. {detail}".strip())
                return Outcome("partial", "refused")
            if answer.stop == "length" or not (answer.calls or answer.text.strip()):
                slips[answer.stop] += 1
                if not await _try_again(agent, answer, slips[answer.stop]):
                    return Outcome("partial", "length")
                continue
            steps += 1
            slips.clear()
            if answer.calls:
                await self.pipeline.dispatch(agent, answer.calls, tools, course.repeats)
            elif not await _has_more_to_hear(agent) and not await self._is_sent_on(agent):
                break
        return Outcome("done")

    async def _step(self, course: Course) -> Asked:
        for plugin in self.plugins:
            if asked := await plugin.take_step(course):
                return asked
        return await ask(course.agent, self.preambles, allow_calls=True)

    async def _drain(self, course: Course) -> bool:
        """Says whether the user typed something, which renews the steps."""
        agent, view = course.agent, course.agent.transcript.view
        agent.has_news.clear()
        await deliver(agent)
        for plugin in self.plugins:
            briefing = plugin.briefing(agent)
            version = f"{view.origin} {view.cut and view.cut.start} {len(view.dropped)} {briefing}"
            if briefing and self._briefed.get((agent.id, plugin)) != version:
                await agent.transcript.append(NoteToModel(text=briefing))
                self._briefed[agent.id, plugin] = version
        typed = await course.take_typed()
        last = next(reversed(view.items.values())).entry if view.items else None
        if last is None or isinstance(last, AssistantMessage) or (isinstance(last, NoteToModel) and last.stops):
            await agent.transcript.append(NoteToModel(text="Go on from where you stopped."))
        return typed

    async def _is_sent_on(self, agent: Agent) -> bool:
        notes = [
            NoteToModel(text=agent.clean(text)) for plugin in self.plugins if (text := await plugin.stopping(agent))
        ]
        if notes:
            await agent.transcript.append(*notes)
        return bool(notes)

    async def _wrap_up(self, agent: Agent, reason: Shortfall, why: str) -> Outcome:
        await _subagents_ended(agent)
        await deliver(agent)
        await agent.transcript.append(NoteToModel(text=_WRAP_UP.format(why=why)))
        await ask(agent, self.preambles, allow_calls=False)
        advice = "Split the task, or use a larger window." if why == REREADING else ""
        await agent.remark(f"{why} The findings are partial. {advice}".strip())
        return Outcome("partial", reason)


async def deliver(agent: Agent) -> None:
    """Turns what was posted to the agent into messages for its model."""
    posts = list(agent.transcript.inbox.values())
    if notes := [NoteToModel(text=f"[{post.title}]\n{post.text}", delivers=post.seq) for post in posts]:
        await agent.transcript.append(*notes)


async def _try_again(agent: Agent, answer: AssistantMessage, in_a_row: int) -> bool:
    """After an answer that is empty or was cut off. Says whether the model gets another try."""
    await answer_open_calls(agent, _CALL_CUT_OFF, "failed")
    if in_a_row <= _FURTHER_TRIES:
        if not answer.calls:
            await agent.transcript.append(NoteToModel(text=_CUT_OFF if answer.stop == "length" else _EMPTY))
        return True
    if answer.stop != "length":
        raise ProviderError(f"The model's answer was empty {in_a_row} times in a row. Try :retry, or another model.")
    await _subagents_ended(agent)
    await agent.remark(
        f"The answer is partial: the model reached its output limit {in_a_row} times in a row. "
        "Raise max_output, or lower :effort."
    )
    return False


async def _subagents_ended(agent: Agent) -> None:
    if any(child.active for child in agent.subagents()):
        agent.doing("Waiting for subagents")
        await all_ended(child.worker for child in agent.subagents())


async def _has_more_to_hear(agent: Agent) -> bool:
    subagents = agent.subagents()
    if any(child.active for child in subagents):
        await first_of(_subagents_ended(agent), agent.has_news.wait())
        return True
    senders = {post.sender for post in agent.transcript.inbox.values()}
    if agent.parent:
        return bool(senders) or agent.has_news.is_set()
    return any(child.id in senders for child in subagents)  # other news for the chat waits for the user
