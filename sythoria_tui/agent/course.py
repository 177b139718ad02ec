"""Some work of an agent's, from its start to its end."""

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.repeats import Repeats
from sythoria_tui.domain.records import Outcome


class Course:
    """A child's lasts from one wake to its report. A turn of the chat extends it."""

    def __init__(self, agent: Agent, most_runs: int = 1) -> None:
        self.agent = agent
        self.number, self.most_runs = 1, most_runs  # the run of steps in progress, and how many there may be
        self.repeats = Repeats(agent.transcript.view)
        self.renewals = 0  # how often the user has typed into it
        self.gave_way = False  # it was superseded
        self.ending: Outcome | None = None  # once it is set, there is no further step

    def superseded(self) -> bool:
        """Whether the user's next message is meant for another mode, model or folder, and so for a new turn."""
        return False

    async def take_typed(self) -> bool:
        """Commits what the user typed meanwhile, and says whether there was any."""
        return False

    def start_next_run(self) -> bool:
        """Says whether there is one."""
        if self.number >= self.most_runs:
            return False
        self.number += 1
        return True
