"""`:job` and `:jobs`, and what the screen of all jobs asks."""

from msgspec.structs import replace

from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.events import Asked
from sythoria_tui.domain.model import NO_MODEL
from sythoria_tui.domain.text import one_line
from sythoria_tui.features.command import Choices, Command, Host
from sythoria_tui.features.jobs.plugin import SideJobs
from sythoria_tui.jobs import roster
from sythoria_tui.jobs.reaching import reach, visit
from sythoria_tui.protocol.jobs import AnswerJob, JobRow, Jobs, OpenQuestions, StopJob
from sythoria_tui.protocol.requests import Questions, handles


async def _start(session: Host, text: str) -> None:
    chat = session.chat
    if not chat.selection.current.provider:
        raise UsageError(NO_MODEL)
    start = await session.successor(is_side_job=True)
    start = replace(
        start, settings=replace(start.settings, worktree=True), message=text, is_expecting=True, parent=chat.id
    )
    name, client, _ = await reach(start)
    await client.close()
    if not chat.transcript.stored:  # so that there is a conversation to come back to
        chat.transcript.update(title=f"Side job: {one_line(text, 60)}")
        await chat.transcript.append()
    await session.plugin(SideJobs).add(name)
    session.notify(f"Side job {name} has started, in a worktree of its own. :resume {name} goes there.")


async def _list(session: Host, _: str) -> None:
    lines = [roster.in_words(row) for row in await roster.rows(session.services.store)]
    session.notify("\n".join(lines) or "There are no jobs. :job TEXT starts one.")


async def _stop(session: Host, name: str) -> None:
    name = roster.named([row.id for row in await roster.rows(session.services.store)], name)
    await _stop_job(session, StopJob(name))
    session.notify(f"Job {name} has ended.")


def _side_jobs(session: Host, given: list[str]) -> Choices:
    return [(row.id, row.title) for row in session.plugin(SideJobs).rows.values() if row.active and not given]


@handles(Jobs)
async def _jobs(session: Host, _: Jobs) -> list[JobRow]:
    return await roster.rows(session.services.store)


@handles(StopJob)
async def _stop_job(session: Host, request: StopJob) -> None:
    if request.job == session.chat.id:
        raise UsageError("That is this conversation. Esc stops its turn, and quitting ends it.")
    await session.plugin(SideJobs).stop(request.job)


@handles(OpenQuestions)
async def _questions(_: Host, request: OpenQuestions) -> list[Asked]:
    async with visit(request.job) as client:
        return await client.ask(Questions())


@handles(AnswerJob)
async def _answer(_: Host, request: AnswerJob) -> bool:
    async with visit(request.job) as client:
        return await client.ask(request.answer)


COMMANDS = (
    Command("job", "TEXT", "Start a side job: a new conversation in a worktree of its own", _start),
    Command("jobs", "", "List all jobs, those that wait for you first", _list),
    Command("jobs stop", "ID", "Cancel a job and end its process", _stop, _side_jobs),
)
