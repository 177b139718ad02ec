"""What runs need from the session around them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol

from sythoria_tui.agent.outages import Outages
from sythoria_tui.agent.rights import WriteAccess
from sythoria_tui.agent.spending import Spending
from sythoria_tui.agent.workspace import Workspaces
from sythoria_tui.config.setups import Setups
from sythoria_tui.domain.consent import AskUser
from sythoria_tui.domain.events import Event
from sythoria_tui.domain.model import ModelChoice, ModelInfo, ReadyModel
from sythoria_tui.domain.progress import Progress
from sythoria_tui.domain.settings import Settings
from sythoria_tui.domain.store import Store


class Models(Protocol):
    @property
    def summary(self) -> ModelChoice | None: ...

    async def ready(self, choice: ModelChoice, progress: Progress) -> ReadyModel: ...

    def known(self, choice: ModelChoice) -> ReadyModel | None: ...

    def label(self, choice: ModelChoice) -> str: ...

    def for_child(self, parent: ModelChoice) -> ModelChoice: ...

    async def listed(self, provider: str) -> list[ModelInfo]: ...

    def secrets(self) -> frozenset[str]: ...


@dataclass
class Person:
    """Whoever types the input, if anyone does, and the ways to ask them."""

    present: bool = False
    confirm: Callable[[str], Awaitable[bool]] | None = None
    ask: AskUser | None = None
    scripted: bool = False  # by -p, so the process ends with the turn
    in_app: bool = False  # in the app or a job, so questions wait for them
    watching: bool = False  # an app is attached at this moment


@dataclass(frozen=True)
class Services:
    """The same for every conversation of a session."""

    settings: Settings
    store: Store
    models: Models
    workspaces: Workspaces
    write_access: WriteAccess
    spending: Spending
    emit: Callable[[Event], None]
    status_changed: Callable[[], None]
    person: Person
    setups: Setups
    wake_chat: Callable[[Callable[[], bool]], None]  # queues a turn, which is taken if it is still wanted then
    outages: Outages = field(default_factory=Outages)
